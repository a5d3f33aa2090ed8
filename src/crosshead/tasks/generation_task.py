"""The base of the tasks that generate text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..declarations.generation import Generation
from ..errors import CrossheadError, OptionError
from ..nn import EncoderDecoder, LanguageModel
from ..runtime.decoding import generate
from ..search import Output, Request
from ..search.options import FinishReason
from ..text.tokenizer import Tokenizer
from .generation_settings import GenerationSettings
from .notes import Notes
from .task import ResultType, Task

if TYPE_CHECKING:
    from ..text.json_grammar import JsonGrammar

DEFAULT_NEW_TOKENS = 256  # where neither the caller nor the checkpoint sets a limit


class GenerationTask(Task[ResultType]):
    """A task whose units are requests to the search."""

    head = LanguageModel
    model: LanguageModel

    def _require_encoder(self) -> None:
        self.checkpoint.require(LanguageModel)
        if self.checkpoint.family.build is not EncoderDecoder:
            raise CrossheadError(
                f"{self.checkpoint.name} is not an encoder-decoder, so it cannot {self.name}. "
                "Choose a T5, BART or Marian checkpoint."
            )

    def _source(
        self, text: str, notes: Notes, tokenizer: Tokenizer | None = None
    ) -> tuple[int, ...]:
        ids, room = self.tokenize(text, notes).ids, self.max_tokens - self.tokenizer.frame_size(1)
        notes.cut(len(ids), room, "the text")
        return tuple((tokenizer or self.tokenizer).frame(ids[:room]).ids)

    def _written(self, output: Output, notes: Notes) -> str:
        """Decode an output, warning of each unknown token, such as t5-small's for Ä or Ö."""
        unknown, tokens = self.tokenizer.special_id("unk"), output.tokens
        for at, token in enumerate(tokens[:-1]):
            if token == unknown:
                after = self.tokenizer.decode(tokens[at + 1 : at + 4]).strip()
                notes.warn(f"A character that the model cannot write is missing before {after!r}.")
        return self.tokenizer.decode(tokens)

    def _grammar(self, schema: Mapping[str, Any], settings: GenerationSettings) -> "JsonGrammar":
        from ..text.json_grammar import (
            JsonGrammar,
        )  # only callers with a schema wait for llguidance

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
