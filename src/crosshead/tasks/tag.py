"""Entities, or a plain tag for each word, anywhere in a text of any length."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any, Unpack

import numpy
from torch import Tensor, nn

from ..declarations.tag import TAG, UNCASED_MODEL, Entity, Tagging, TagOptions
from ..errors import OptionError
from ..nn import Packed, TokenClassifier
from ..text.capitals import Capitals, has_automatic_capitals, is_all_capitals
from ..text.characters import Composed, checked, is_blank
from ..text.entities import group, marks_entities
from ..text.lines import Span, blocks
from ..text.names import PEOPLE, Name, bridge_hyphens, mended
from ..text.redaction import masked, to_mask
from ..text.words import Marked, given_words, words_of
from .encoder_task import EncoderInput, EncoderTask, by_unit, numbers, softmax, wanted_rows
from .framing import tag_windows
from .notes import EMPTY, Notes
from .plans import Plan, together

NEEDS_CAPITALS = (
    "This model needs capitals where names have them, so it may have missed or mistaken some here. "
    f"{UNCASED_MODEL} does not."
)


class Tagger(EncoderTask[Tagging]):
    """The `tag` task. An input is a text."""

    declaration, head = TAG, TokenClassifier
    model: TokenClassifier

    def _load(self) -> nn.Module:
        model: Any = super()._load()
        self._finds_entities = marks_entities(model.labels)
        self._capitals = Capitals(self.tokenizer)
        labels = {label.upper() for label, _ in group(model.labels, self._finds_entities)}
        # A model from `train` has learnt from its user's own texts, in whatever case they are.
        is_published = not self.checkpoint.is_trained_here
        finds_names = self._finds_entities and not labels.isdisjoint(PEOPLE)
        self._needs_capitals = self._capitals.matter and finds_names and is_published
        return model

    def _planner(self, **options: Unpack[TagOptions]) -> Callable[[str | Marked], Plan[Tagging]]:
        if options.get("redact") and not self._finds_entities:
            raise OptionError(
                "{} tags every word, so {redact} would leave none. Choose a model of entities.",
                self.checkpoint.name,
            )
        return partial(self._plan, bool(options.get("redact")))

    def _plan(self, redact: bool, given: str | Marked) -> Plan[Tagging]:
        notes, original = Notes(), checked(given.text if isinstance(given, Marked) else given)
        if is_blank(original):
            return Tagging(entities=[], redacted=original if redact else None, warnings=[EMPTY])
        composed = Composed(original)
        text, bounds = composed.text, None
        if isinstance(given, Marked):
            bounds = [(composed.own_offset(a), composed.own_offset(b)) for a, b in given.bounds]
        is_whole = bounds is not None or not self._finds_entities
        spans = [(0, len(text))] if is_whole else list(blocks(text))
        # In a text that has capitals elsewhere, a line without any just has no names.
        is_small = text.islower()
        each = yield from together(
            self._in_any_case(text[start:end], bounds, is_small, notes) for start, end in spans
        )
        names = [
            name._replace(start=name.start + start, end=name.end + start)
            for (start, _), own in zip(spans, each, strict=True)
            for name in own
        ]
        entities = []
        for name in to_mask(text, names, self._capitals.is_common) if redact else names:
            start, end = composed.given_offset(name.start), composed.given_offset(name.end)
            entities.append(Entity(name.label, original[start:end], start, end, fmean(name.scores)))
        places = [(one.label, one.start, one.end) for one in entities]
        redacted = masked(original, places) if redact else None
        return Tagging(entities=entities, redacted=redacted, **notes.fields())

    def _in_any_case(
        self, text: str, bounds: Sequence[Span] | None, is_small: bool, notes: Notes
    ) -> Plan[list[Name]]:
        """A cased model knows a name by its capital, so guess the capitals that a text lacks."""
        capitals = self._capitals
        if self._needs_capitals and (is_small or is_all_capitals(text)):
            names = yield from self._names(restored := capitals.restored(text), bounds, notes)
            if restored != text and (names or capitals.has_small_name(text.lower())):
                notes.warn(NEEDS_CAPITALS)
            return names
        names = yield from self._names(text, bounds, notes)
        if self._needs_capitals and has_automatic_capitals(text) and capitals.has_small_name(text):
            # The text may well be right as it is, so the guess only adds to what was found.
            guessed = yield from self._names(capitals.restored(text), bounds, Notes())
            taken = {at for one in names for at in range(one.start, one.end)}
            small = [one for one in guessed if text[one.start : one.end].islower()]
            if missed := [one for one in small if one.label != "MISC"]:
                notes.warn(NEEDS_CAPITALS)
                names += (one for one in missed if taken.isdisjoint(range(one.start, one.end)))
                names.sort(key=lambda name: name.start)
        return names

    def _names(self, text: str, bounds: Sequence[Span] | None, notes: Notes) -> Plan[list[Name]]:
        ids, spans = self.tokenize(text, notes)
        words = words_of(text, spans) if bounds is None else given_words(bounds, spans)
        if not words:
            return []
        units = [
            EncoderInput(tokens, [at + shift for at in window.owned])
            for tokens, window, shift in tag_windows(self.tokenizer, self.max_tokens, ids)
        ]
        # Taggers are trained on each word's first token, so that one speaks for the word.
        best = numpy.concatenate((yield units))[[word.token for word in words]].tolist()

        tags = [self.model.labels[int(index)] for index, _ in best]
        if bounds is None:
            bridge_hyphens(text, words, tags)
        names = [
            Name(label, words[own[0]].start, words[own[-1]].end, [best[at][1] for at in own])
            for label, own in group(tags, self._finds_entities)
        ]
        return mended(text, names) if bounds is None and self._finds_entities else names

    def _forward(
        self, ids: Tensor, layout: Packed, segments: Tensor | None, units: Sequence[EncoderInput]
    ) -> list[Any]:
        """For each wanted token, its likeliest tag and that tag's probability."""
        logits = numbers(self.model(ids, layout, segments)[wanted_rows(layout, units)])
        return [
            numpy.stack([own.argmax(axis=1), softmax(own).max(axis=1)], axis=1)
            for own in by_unit(logits, units)
        ]
