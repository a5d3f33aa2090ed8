"""Translation, sentence by sentence, keeping the lines and whatever must not be translated."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

from torch import nn

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.defaults import first_available
from ..data.glossary import glossary_of
from ..declarations.generation import TRANSLATE, Generation, TranslateOptions
from ..options import File
from ..text import placeholders
from ..text.characters import checked, nfc
from ..text.framings import FRAMINGS
from ..text.glossary import Glossary
from ..text.languages import language
from ..text.placeholders import Protected, has_letters, kept_spans, merged
from ..text.sentences import Span, overlaps, sentence_spans, short_spans
from ..text.vocabulary_gaps import unreadable_spans
from ..text.words import UNSPACED
from . import directions
from .generation_settings import GenerationSettings
from .generation_task import GenerationTask, checked_generation
from .grounding import Baseline, Source, watched
from .notes import Notes
from .plans import Plan, together
from .sentence_translator import Attempt, Languages, Pass, SentenceTranslator
from .translate_document import TranslatedDocument, translate_document

LONGEST_SENTENCE = 200  # tokens; models begin to skip clauses well before their own limit


@dataclass(frozen=True)
class Call:
    prefix: str
    sentences: SentenceTranslator
    languages: Languages
    keep: Sequence[re.Pattern[str]]
    glossary: Glossary
    split: bool
    check: bool


class Translator(GenerationTask[Generation]):
    """The `translate` task. An input is a text of any length."""

    declaration = TRANSLATE

    def document(
        self,
        input: File,
        output: File,
        *,
        format: str | None = None,
        encoding: str | None = None,
        **options: Unpack[TranslateOptions],
    ) -> TranslatedDocument:
        """Translate a document into a file of the same format, changing only its prose.

        input: A .po, .srt, .vtt, Markdown, HTML, XML, JSON or .docx file.
        output: The file to write.
        format: The input's, if its extension does not say.
        encoding: The input's, if it is not UTF-8, UTF-16 or Windows-1252.
        """
        return translate_document(self, input, output, format=format, encoding=encoding, **options)

    def _load(self) -> nn.Module:
        self._require_encoder()
        self._directions = directions.Directions(self.checkpoint, self.tokenizer)
        self._others: dict[str, Translator] = {}  # by model
        self._readable: dict[str, bool] = {}  # by character
        with self.checkpoint.named_errors():
            self._learned = frozenset(self.checkpoint.manifest.get("learned_markup", ()))
        return super()._load()

    def _for_call(self, options: Mapping[str, Any]) -> "Translator":
        """Whoever left the model to `load` may name any pair, which another default may serve."""
        if not self._is_default:
            return self
        names, pair = self.declaration.defaults(options)
        loaded = {self.checkpoint.name: self, **self._others}
        name = next(filter(loaded.__contains__, names), None) or first_available(names, pair)
        if name not in loaded:
            loaded[name] = self._others[name] = Translator(Checkpoint(name), self.runtime, {})
        return loaded[name]

    def _to_check(self, defaults: dict[str, Any]) -> dict[str, Any]:
        if known := self._directions.languages:
            return {"source": min(known), "target": min(known), **defaults}
        return defaults if "target" in defaults else {"prefix": "", **defaults}

    def _planner(self, **options: Unpack[TranslateOptions]) -> Callable[[str], Plan[Generation]]:
        return partial(self._plan, self._prepare_call(**options))

    def _prepare_call(self, **options: Unpack[TranslateOptions]) -> Call:
        source, target = options.get("source"), options.get("target")
        direction = self._directions.default
        # A prefix takes the place of a direction, but not of a language's token.
        if "prefix" not in options or self._directions.languages:
            direction = self._directions.find(source, target)
        if "prefix" in options:
            direction = direction._replace(prefix=checked(options["prefix"]))
        elif not target:
            target = self._directions.default_target()
        languages = Languages(
            language(source).code if source else self._directions.default_source(),
            language(target).code if target else None,
        )
        tokens, check = direction.languages, bool(options["check"])
        settings = GenerationSettings(self.checkpoint, direction.settings, options)
        tokenizer = self.tokenizer.in_language(tokens[0]) if tokens else self.tokenizer

        def source_of(text: str, notes: Notes, before: str = "", after: str = "") -> Source:
            ids, place = self._framed(direction.prefix + before, text, after, notes, tokenizer)
            return watched(settings.request(ids, settings.start(), 3 * len(ids) + 64), place)

        baseline = Baseline(source_of, self._shares, (direction.prefix, tokens)) if check else None
        # A model that learned from one file may never have met a frame.
        framings = () if self.checkpoint.is_trained_here else FRAMINGS
        return Call(
            direction.prefix,
            SentenceTranslator(source_of, self.tokenizer, languages, baseline, framings),
            languages,
            placeholders.patterns(options.get("keep", [])),
            glossary_of(options.get("glossary")),
            bool(options["split_sentences"]),
            check,
        )

    def passes(
        self, text: str, options: Mapping[str, Any], given: str | None = None
    ) -> Plan[tuple[Generation, list[Pass]]]:
        """A plan for the translation and the passes that made it, or for those that follow one.

        A `given` translation goes sentence by sentence if it has as many as the text.
        """
        call, notes = self._prepare_call(**self.resolve(options)), Notes()
        sentences = self._protected(call, text, notes)
        if call.glossary.applied(text, [])[0] != text:
            notes.warn("The model reads the glossary's translation of a term, in the term's place.")
        if given is None:
            attempts = yield from together(call.sentences.translate(x, notes) for x in sentences)
            passes = [one for attempt in attempts for one in attempt.passes]
            return self._joined(call, attempts, notes), passes
        spans = sentence_spans(given, call.languages.target or "en", kept_spans(given, call.keep))
        written = [given[start:end] for start, end in spans if has_letters(given[start:end])]
        sentences = [one for one in sentences if has_letters("".join(one.words))]
        if len(written) != len(sentences):
            if call.split and len(sentences) > 1:
                notes.warn("The two texts differ in their sentences, so they are read whole.")
            sentences, written = self._protected(replace(call, split=False), text, notes), [given]
        pairs = zip(sentences, written, strict=True)
        passes = [call.sentences.follow(*pair, notes) for pair in pairs]
        return Generation(text=given, **notes.fields()), passes

    def _plan(self, call: Call, text: str) -> Plan[Generation]:
        notes = Notes()
        sentences = self._protected(call, text, notes)
        attempts = yield from together(call.sentences.translate(one, notes) for one in sentences)
        return self._joined(call, attempts, notes)

    def _protected(self, call: Call, text: str, notes: Notes) -> list[Protected]:
        """The text's sentences, each with the parts that must not be translated."""
        kept = kept_spans(checked(text), call.keep, self._learned)
        text, kept, terms = call.glossary.applied(text, kept)
        if call.check and call.languages.target and has_letters(text):
            kept = merged([*kept, *self._unreadable(text, kept, notes)])
        spans = self._sentences(call, text, kept) if call.split else [(0, len(text))]
        return [Protected(text[start:end], within(kept, start, end), terms) for start, end in spans]

    def _joined(self, call: Call, attempts: Sequence[Attempt], notes: Notes) -> Generation:
        parts = [""]
        for attempt in attempts:
            # Chinese and Japanese put no space between sentences, and most other languages do.
            joint = parts[-1][-1:] + attempt.text[:1]
            glued = re.fullmatch(r"[.!?,;]\w", joint) and not UNSPACED.search(joint)
            parts.append(f" {attempt.text}" if glued else attempt.text)
        return checked_generation(
            "".join(parts),
            [one.output for attempt in attempts for one in attempt.passes],
            notes,
            min((attempt.grounding for attempt in attempts), default=1.0),
            [doubt for attempt in attempts for doubt in attempt.doubts],
            call.check,
        )

    def _unreadable(self, text: str, kept: Sequence[Span], notes: Notes) -> Iterator[Span]:
        """What the tokenizer would lose or flatten, and must therefore go round the model."""
        characters = set(nfc(text))
        for one in characters - self._readable.keys():
            unknown = self.tokenizer.special_id("unk")
            self._readable[one] = unknown not in self.tokenizer.split(one).ids
        lacking = {one for one in characters if not self._readable[one]}
        # A model that was trained here has met the gaps in its own source language's letters.
        if self.checkpoint.is_trained_here:
            lacking = {one for one in lacking if not one.isalpha()}
        for start, end in unreadable_spans(text, sorted(lacking)):
            if not overlaps(kept, start, end):
                notes.unknown |= dict.fromkeys(one for one in text[start:end] if one in lacking)
            yield start, end

    def _sentences(self, call: Call, text: str, kept: Sequence[Span]) -> Iterator[Span]:
        # A margin, since stand-ins and the cut itself can change the count.
        room = self.max_tokens * 3 // 4 - len(self.tokenizer.encode(call.prefix).ids)
        most = max(min(LONGEST_SENTENCE, room), 2)
        for start, end in sentence_spans(text, call.languages.source, kept):
            own = within(kept, start, end)
            for begin, stop in short_spans(text[start:end], self.tokenizer, most, own):
                yield start + begin, start + stop


def within(spans: Sequence[Span], start: int, end: int) -> list[Span]:
    """The spans that begin in this stretch, counted from its start."""
    own = spans[bisect_left(spans, (start, 0)) : bisect_left(spans, (end, 0))]
    return [(begin - start, stop - start) for begin, stop in own]
