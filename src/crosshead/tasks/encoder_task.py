"""The base of the tasks that run the model once over a text, and generate none."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray
from torch import Tensor

from ..errors import CrossheadError
from ..nn import Packed
from ..runtime.batching import batches, pack, token_budget
from ..text.tokenizer import Tokens
from .task import ResultType, Task

# Outputs are finished one input at a time in NumPy, whose results depend on neither the batch nor
# the threads.
Numbers = NDArray[numpy.float64]


class EncoderInput(NamedTuple):
    tokens: Tokens
    wanted: Sequence[int] = ()  # the tokens whose outputs matter, for a head that scores tokens
    detail: Any = None


class EncoderTask(Task[ResultType]):
    """A task whose units are token sequences, which run in packed batches."""

    @abstractmethod
    def _forward(
        self, ids: Tensor, layout: Packed, segments: Tensor | None, units: Sequence[EncoderInput]
    ) -> Sequence[Any]:
        """One output for each unit of a packed batch."""

    def run(self, units: Sequence[EncoderInput]) -> Iterator[tuple[int, Any]]:
        has_segments = self.checkpoint.config.segments > 1
        for batch in batches([len(unit.tokens.ids) for unit in units], token_budget(self.device)):
            self.runtime.pace()
            chosen = [units[index] for index in batch]
            ids, layout, segments = pack([unit.tokens for unit in chosen], self.device)
            outputs = self._forward(ids, layout, segments if has_segments else None, chosen)
            yield from zip(batch, outputs, strict=True)


def numbers(outputs: Tensor) -> Numbers:
    array = outputs.cpu().double().numpy()
    if not numpy.isfinite(array).all():
        raise CrossheadError("The model's output is not finite. Download or train it again.")
    return array


def wanted_rows(layout: Packed, units: Sequence[EncoderInput]) -> list[int]:
    starts = layout.starts.tolist()
    return [start + at for start, unit in zip(starts, units, strict=True) for at in unit.wanted]


def by_unit(rows: Any, units: Sequence[EncoderInput]) -> list[Any]:
    """Divide one output for each wanted token among the units."""
    ends = numpy.cumsum([len(unit.wanted) for unit in units])
    return [rows[end - len(unit.wanted) : end] for end, unit in zip(ends, units, strict=True)]


def softmax(logits: Numbers) -> Numbers:
    weights = numpy.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def sigmoid(logits: Numbers) -> Numbers:
    return numpy.exp(-numpy.logaddexp(0, -logits))
