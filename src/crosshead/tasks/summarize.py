"""Summaries of documents of any length."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Unpack

from torch import nn

from ..declarations.generation import SUMMARIZE, Generation, SummarizeOptions
from ..errors import some_of
from ..text import faults
from ..text.characters import checked, is_blank
from ..text.sentences import passages
from .directions import summary_direction
from .generation_settings import GenerationSettings
from .generation_task import DEFAULT_NEW_TOKENS, GenerationTask, checked_generation
from .grounding import INVENTED, Baseline, Source, watched
from .notes import Notes
from .plans import Plan, together


class Summarizer(GenerationTask[Generation]):
    """The `summarize` task. An input is a document.

    A long one is summarised passage by passage, a paragraph for each. While those together are
    longer than the model can read, or than `max_new_tokens`, they are summarised in turn.
    """

    declaration = SUMMARIZE

    def _load(self) -> nn.Module:
        self._require_encoder()
        return super()._load()

    def _planner(self, **options: Unpack[SummarizeOptions]) -> Callable[[str], Plan[Generation]]:
        prefix, specific, _ = summary_direction(self.checkpoint)
        prefix = checked(options.get("prefix", prefix))
        settings = GenerationSettings(self.checkpoint, specific, options)

        def source_of(text: str, notes: Notes) -> Source:
            ids, place = self._framed(prefix, text, "", notes)
            return watched(settings.request(ids, settings.start(), DEFAULT_NEW_TOKENS), place)

        baseline = Baseline(source_of, self._shares, prefix) if options["check"] else None
        room = self.max_tokens - len(self.tokenizer.encode(prefix).ids)
        most = options.get("max_new_tokens") or self.max_tokens
        return partial(self._plan, source_of, baseline, room, most)

    def _plan(
        self,
        source_of: Callable[[str, Notes], Source],
        baseline: Baseline | None,
        room: int,
        most: int,
        document: str,
    ) -> Plan[Generation]:
        notes, text, grounding, doubts = Notes(), document, 1.0, list[str]()
        length = len(self.tokenize(text, notes).ids)
        if is_blank(text):
            return checked_generation("", [], notes, grounding, doubts, False)
        while True:
            # Sentences take a few more or fewer tokens together than apart.
            passage_size = max(room * 9 // 10, 2)
            parts = [text] if length <= room else passages(text, self.tokenizer, passage_size)
            sources = [source_of(part, notes) for part in parts]
            if length < sources[0].request.options.min_new_tokens:
                doubts.append(
                    "The text is shorter than this model's shortest summary, so it may invent. "
                    "Lower min_new_tokens."
                )
            outputs = yield [source.request for source in sources]
            grounding = min(grounding, *map(Source.grounding, sources, outputs))
            written = [self._written(output, notes).strip() for output in outputs]
            if baseline:
                standings = yield from together(map(baseline.compare, sources, outputs))
                for part, summary, standing in zip(parts, written, standings, strict=True):
                    doubts += doubts_of(part, summary, standing)
            text = "\n".join(written)
            before, length = length, len(self.tokenize(text).ids)
            # A model that does not shorten would never be done.
            if len(parts) == 1 or length <= most or length > before * 3 // 4:
                return checked_generation(text, outputs, notes, grounding, doubts, bool(baseline))


def doubts_of(text: str, summary: str, standing: float) -> Iterator[str]:
    """Why a person should look at a summary."""
    if standing < INVENTED:
        yield "The summary may be invented: the model hardly looked at the text."
    if repeated := faults.looped(text, summary):
        yield f"The summary repeats {repeated!r}."
    if numbers := [one for one in faults.new_numbers(text, summary) if not faults.is_small(one)]:
        yield f"The summary has the number {some_of(numbers)}, which the text does not."
