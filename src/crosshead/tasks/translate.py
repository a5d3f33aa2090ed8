"""Translation, sentence by sentence, keeping the lines and whatever must not be translated."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

from torch import nn

from ..declarations.generation import TRANSLATE, Generation, TranslateOptions
from ..errors import some_of
from ..search import Output, Request
from ..text import placeholders
from ..text.languages import language
from ..text.placeholders import Protected, has_letters, interleave, kept_spans, respaced
from ..text.sentences import Span, sentence_spans, short_spans
from ..text.tokenizer import Tokenizer, checked
from ..text.words import UNSPACED
from . import directions
from .generation_settings import GenerationSettings
from .generation_task import GenerationTask, generation
from .notes import Notes
from .plans import Plan, together

LONGEST_SENTENCE = 200  # tokens; models begin to skip clauses well before their own limit

Translated = tuple[str, list[Output]]


@dataclass(frozen=True)
class Call:
    prefix: str
    tokenizer: Tokenizer
    settings: GenerationSettings
    language: str  # of the source
    keep: Sequence[re.Pattern[str]]
    split: bool


class Translator(GenerationTask[Generation]):
    """The `translate` task. An input is a text of any length."""

    declaration = TRANSLATE

    def _load(self) -> nn.Module:
        self._require_encoder()
        self._directions = directions.Directions(self.checkpoint, self.tokenizer)
        with self.checkpoint.named_errors():
            self._learned = frozenset(self.checkpoint.manifest.get("learned_markup", ()))
        return super()._load()

    def _to_check(self, defaults: dict[str, Any]) -> dict[str, Any]:
        if known := self._directions.languages:
            return {"source": min(known), "target": min(known), **defaults}
        return defaults if "target" in defaults else {"prefix": "", **defaults}

    def _planner(self, **options: Unpack[TranslateOptions]) -> Callable[[str], Plan[Generation]]:
        source = options.get("source")
        direction = self._directions.default
        # A prefix takes the place of a direction, but not of a language's token.
        if "prefix" not in options or self._directions.languages:
            direction = self._directions.find(source, options.get("target"))
        if "prefix" in options:
            direction = direction._replace(prefix=checked(options["prefix"]))
        languages = direction.languages
        call = Call(
            direction.prefix,
            self.tokenizer.in_language(languages[0]) if languages else self.tokenizer,
            GenerationSettings(self.checkpoint, direction.settings, options),
            language(source).code if source else self._directions.default_source(),
            placeholders.patterns(options.get("keep", [])),
            bool(options["split_sentences"]),
        )
        return partial(self._plan, call)

    def _plan(self, call: Call, text: str) -> Plan[Generation]:
        notes, kept = Notes(), kept_spans(checked(text), call.keep, self._learned)
        spans = self._sentences(call, text, kept) if call.split else [(0, len(text))]
        sentences = (Protected(text[start:end], within(kept, start, end)) for start, end in spans)
        plans = (self._sentence(call, sentence, notes) for sentence in sentences)
        parts, outputs = [""], []
        for part, own in (yield from together(plans)):
            # Chinese and Japanese put no space between sentences, and most other languages do.
            joint = parts[-1][-1:] + part[:1]
            glued = re.fullmatch(r"[.!?,;]\w", joint) and not UNSPACED.search(joint)
            parts.append(f" {part}" if glued else part)
            outputs += own
        return generation("".join(parts), outputs, notes)

    def _sentences(self, call: Call, text: str, kept: Sequence[Span]) -> Iterator[Span]:
        # A margin, since stand-ins and the cut itself can change the count.
        room = self.max_tokens * 3 // 4 - len(self.tokenizer.encode(call.prefix).ids)
        most = max(min(LONGEST_SENTENCE, room), 2)
        for start, end in sentence_spans(text, call.language, kept):
            own = within(kept, start, end)
            for begin, stop in short_spans(text[start:end], self.tokenizer, most, own):
                yield start + begin, start + stop

    def _sentence(self, call: Call, sentence: Protected, notes: Notes) -> Plan[Translated]:
        original = interleave(sentence.words, sentence.kept)
        if not any(map(has_letters, sentence.words)):
            return sentence.before + original + sentence.after, []
        for stand_ins in sentence.stand_ins():
            (output,) = yield [self._request(call, sentence.hide(stand_ins), notes)]
            restored = sentence.restore(self._text(output, notes), stand_ins)
            if restored is not None:
                return sentence.before + respaced(original, restored) + sentence.after, [output]

        notes.warn(
            f"The model did not carry {some_of(sentence.kept)} through, so the words between were "
            "translated piece by piece. Check the grammar."
        )
        words = list(sentence.words)
        places = [at for at, piece in enumerate(words) if has_letters(piece)]
        outputs = yield [self._request(call, words[at].strip(), notes) for at in places]
        for at, output in zip(places, outputs, strict=True):
            words[at] = respaced(words[at], self._text(output, notes))
        return sentence.before + interleave(words, sentence.kept) + sentence.after, outputs

    def _request(self, call: Call, text: str, notes: Notes) -> Request:
        source = self._source(call.prefix + text, notes, call.tokenizer)
        return call.settings.request(source, call.settings.start(), 3 * len(source) + 64)

    def _text(self, output: Output, notes: Notes) -> str:
        """Decode an output onto one line, so that the translation keeps the source's lines."""
        return " ".join(self._written(output, notes).strip().splitlines())


def within(spans: Sequence[Span], start: int, end: int) -> list[Span]:
    """The spans that begin in this stretch, counted from its start."""
    own = spans[bisect_left(spans, (start, 0)) : bisect_left(spans, (end, 0))]
    return [(begin - start, stop - start) for begin, stop in own]
