"""What the tasks that write text share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..errors import CrossheadError
from ..nn import EncoderDecoder, LanguageModel
from ..runtime.decoding import generate
from ..search import Output, Request
from ..search.options import FinishReason
from .notes import Notes, Result
from .task import Task


@dataclass(frozen=True, kw_only=True)
class Generation(Result):
    text: str  # the new text only
    score: float = 0.0  # its log-probability, under the length penalty
    finish_reason: FinishReason = "stop"


class GenerationTask(Task[Generation]):
    model: LanguageModel

    def _load(self) -> LanguageModel:
        return self._checkpoint.model(LanguageModel, self._runtime.convert)

    def _require_encoder(self) -> None:
        self._checkpoint.require(LanguageModel)
        if self._checkpoint.family.build is not EncoderDecoder:
            raise CrossheadError(
                f"{self._checkpoint.name} is not an encoder-decoder, so it cannot {self.name}. "
                "Choose a T5, BART or Marian checkpoint."
            )

    def _source(self, text: str, notes: Notes) -> tuple[int, ...]:
        ids, room = self._split(text, notes).ids, self._limit - self.tokenizer.frame_size(1)
        notes.cut(len(ids), room, "the text")
        return tuple(self.tokenizer.frame(ids[:room]).ids)

    def _written(self, output: Output, notes: Notes) -> str:
        """t5-small, for one, has no capital Ä or Ö, and writes its unknown token for them."""
        unknown, tokens = self.tokenizer.special_id("unk"), output.tokens
        for at, token in enumerate(tokens[:-1]):
            if token == unknown:
                after = self.tokenizer.decode(tokens[at + 1 : at + 4]).strip()
                notes.warn(f"A character that the model cannot write is missing before {after!r}.")
        return self.tokenizer.decode(tokens)

    def _run(self, units: Sequence[Request]) -> Iterator[tuple[int, Output]]:
        return generate(self.model, self._runtime, units)


def generation(text: str, outputs: Sequence[Output], notes: Notes) -> Generation:
    """The result of one search or of several, whose scores count by their lengths."""
    cut = any(output.finish_reason == "length" for output in outputs)
    if cut:
        notes.warn("The output reached its length limit. Raise max_new_tokens, if there is room.")
    total = max(sum(len(output.tokens) for output in outputs), 1)
    score = sum((output.score * (len(output.tokens) / total) for output in outputs), 0.0)
    return Generation(
        text=text, score=score, finish_reason="length" if cut else "stop", **notes.fields()
    )
