"""What the tasks that write text share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..nn import LanguageModel
from ..runtime.decoding import generate
from ..search import Output, Request
from ..search.options import FinishReason
from .task import Result, Task


@dataclass(frozen=True, kw_only=True)
class Generation(Result):
    text: str  # the new text only
    score: float = 0.0  # its log-probability, under the length penalty
    finish_reason: FinishReason = "stop"


class Writer(Task[Generation]):
    model: LanguageModel

    def _load(self) -> LanguageModel:
        return self._checkpoint.model(LanguageModel, self._runtime.convert)

    def _run(self, units: Sequence[Request]) -> Iterator[tuple[int, Output]]:
        return generate(self.model, self._runtime, units)
