"""Entities, or a plain tag for each word, anywhere in a text of any length."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, Unpack

import numpy
from torch import Tensor

from ..declarations.declaration import CallOptions
from ..declarations.tag import TAG, Entity, Tagging
from ..nn import Packed, TokenClassifier
from ..text.entities import group, marks_entities
from ..text.words import Marked, Word, given_words, words_of
from .encoder_task import EncoderInput, EncoderTask, by_unit, numbers, softmax, wanted_rows
from .framing import tag_windows
from .notes import Notes
from .plans import Plan


class Tagger(EncoderTask[Tagging]):
    """The `tag` task. An input is a text."""

    declaration, head = TAG, TokenClassifier
    model: TokenClassifier

    def _planner(self, **options: Unpack[CallOptions]) -> Callable[[str | Marked], Plan[Tagging]]:
        return self._plan

    def _plan(self, given: str | Marked) -> Plan[Tagging]:
        notes, text = Notes(), given.text if isinstance(given, Marked) else given
        ids, spans = self.tokenize(text, notes)
        words = (
            given_words(given.bounds, spans) if isinstance(given, Marked) else words_of(text, spans)
        )
        if not words:
            return Tagging(entities=[], **notes.fields())

        units = [
            EncoderInput(tokens, [at + shift for at in window.owned])
            for tokens, window, shift in tag_windows(self.tokenizer, self.max_tokens, ids)
        ]
        # Taggers are trained on each word's first token, so that one speaks for the word.
        best = numpy.concatenate((yield units))[[word.token for word in words]].tolist()

        tags, entities = [self.model.labels[int(index)] for index, _ in best], []
        if not isinstance(given, Marked):
            bridge_hyphens(text, words, tags)
        for label, members in group(tags, marks_entities(self.model.labels)):
            start, end = words[members[0]].start, words[members[-1]].end
            score = fmean(best[index][1] for index in members)
            entities.append(Entity(label, text[start:end], start, end, score))
        return Tagging(entities=entities, **notes.fields())

    def _forward(
        self, ids: Tensor, layout: Packed, segments: Tensor | None, units: Sequence[EncoderInput]
    ) -> list[Any]:
        """For each wanted token, its likeliest tag and that tag's probability."""
        logits = numbers(self.model(ids, layout, segments)[wanted_rows(layout, units)])
        return [
            numpy.stack([own.argmax(axis=1), softmax(own).max(axis=1)], axis=1)
            for own in by_unit(logits, units)
        ]


def bridge_hyphens(text: str, words: Sequence[Word], tags: list[str]) -> None:
    """Corpora keep a name such as Müller-Lüdenscheidt as one word, so models never learn a tag for
    its hyphen. Join the halves of a person's name, and any others that claim to be one entity."""
    for at in range(1, len(words) - 1):
        before, after = tags[at - 1], tags[at + 1]
        joint = text[words[at - 1].end : words[at + 1].start]
        goes_on = after.startswith("I-") or after.upper() in ("B-PER", "B-PERSON")
        if joint in ("-", "‐", "'", "’") and goes_on and before[1:] == after[1:]:
            tags[at] = tags[at + 1] = f"I{after[1:]}"
