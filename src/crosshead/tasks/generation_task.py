"""The base of the tasks that generate text."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from ..declarations.generation import Generation
from ..decoding import Output, Request
from ..decoding.options import FinishReason, Ids
from ..errors import CrossheadError, OptionError
from ..nn import EncoderDecoder, LanguageModel
from ..runtime.decoding import generate
from ..text.pipelines import CLEANS_UP
from ..text.tokenizer import Tokenizer
from ..text.vocabulary_gaps import with_missing_letters
from .generation_settings import GenerationSettings
from .grounding import Place
from .notes import Notes
from .task import ResultType, Task

if TYPE_CHECKING:
    from ..text.json_grammar import JsonGrammar

DEFAULT_NEW_TOKENS = 256  # where neither the caller nor the checkpoint sets a limit


class GenerationTask(Task[ResultType]):
    """A task whose units are requests to the search."""

    head = LanguageModel
    model: LanguageModel

    @cached_property
    def _shares(self) -> dict[object, float]:
        """The grounding that is usual in each direction that has been measured."""
        return {}

    def variant(self, sampling: Mapping[str, Any], raw_spaces: bool) -> Self:
        """The same model, for a protocol that lets a translation or a summary be sampled, or keep
        the spaces that its tokenizer would clean up."""
        twin = copy.copy(self)
        twin.defaults = self.defaults | dict(sampling)
        # What is measured on sampled outputs must not become everyone's baseline.
        twin._shares = dict(self._shares) if sampling else self._shares
        if raw_spaces:
            twin.tokenizer = copy.copy(self.tokenizer)
            twin.tokenizer.settings = {**self.tokenizer.settings, CLEANS_UP: False}
        return twin

    def _require_encoder(self) -> None:
        self.checkpoint.require(LanguageModel)
        if self.checkpoint.family.build is not EncoderDecoder:
            raise CrossheadError(
                f"{self.checkpoint.name} is not an encoder-decoder, so it cannot {self.name}. "
                "Choose a T5, BART or Marian checkpoint."
            )

    def _framed(
        self, before: str, text: str, after: str, notes: Notes, tokenizer: Tokenizer | None = None
    ) -> tuple[Ids, Place]:
        """The encoder's input for a text between two others, and the text's place in it."""
        tokenizer = tokenizer or self.tokenizer
        ids, spans = self.tokenize(before + text + after, notes)
        room, start = self.max_tokens - tokenizer.frame_size(1), len(before)
        notes.cut(len(ids), room, "the text")
        first = sum(end <= start for _, end in spans[:room])
        own = [
            (begin - start, end - start)
            for begin, end in spans[first:room]
            if begin < start + len(text)
        ]
        return tuple(tokenizer.frame(ids[:room]).ids), (text, tokenizer.opening_size() + first, own)

    def _written(self, output: Output, notes: Notes) -> str:
        """Decode an output, warning of each unknown token, such as t5-small's for Ä or Ö."""
        text, gaps = with_missing_letters(self.tokenizer, output.tokens, None)
        for warning in gaps:
            notes.warn(warning)
        return text

    def _grammar(
        self, schema: Mapping[str, Any] | str, settings: GenerationSettings
    ) -> "JsonGrammar":
        from ..text.json_grammar import JsonGrammar  # so that others need not wait for llguidance

        if settings.options.beams > 1 or settings.options.forced_first_token is not None:
            raise OptionError("{schema} needs {beams:1}, and a model that forces no first token.")
        size, ends = settings.config.vocab_size, settings.options.end_tokens
        return JsonGrammar(schema, self.tokenizer, size, ends)

    def run(self, units: Sequence[Request]) -> Iterator[tuple[int, Output]]:
        return generate(self.model, self.runtime, units)


def generation(text: str, outputs: Sequence[Output], notes: Notes) -> Generation:
    """The result of one search or of several, whose scores count by their lengths."""
    cut = any(output.finish_reason == "length" for output in outputs)
    if cut:
        notes.warn("The output reached its length limit. Raise max_new_tokens, if there is room.")
    total = max(sum(len(output.tokens) for output in outputs), 1)
    score = sum((output.score * (len(output.tokens) / total) for output in outputs), 0.0)
    reason: FinishReason = "length" if cut else "stop"
    return Generation(text=text, score=score, finish_reason=reason, **notes.fields())


def checked_generation(
    text: str,
    outputs: Sequence[Output],
    notes: Notes,
    grounding: float,
    doubts: Sequence[str],
    check: bool,
) -> Generation:
    """The same, with the reasons why a person should look at it."""
    for doubt in doubts:
        notes.warn(doubt)
    plain = generation(text, outputs, notes)
    cut = plain.truncated or plain.finish_reason == "length"
    return replace(plain, grounding=grounding, needs_review=check and (cut or bool(doubts)))
