"""The search's normaliser and top-k as kernels, so that no row can affect another's result."""

from typing import TYPE_CHECKING

from torch import Tensor

from ..decoding import Ranker
from .int8_primitives import checked

if TYPE_CHECKING:
    from .._kernels import Engine


class KernelRanker(Ranker):
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def normalisers(self, logits: Tensor) -> list[float]:
        logits = checked(logits, logits.shape[1]).contiguous()
        return self._engine.log_sum_exp(logits.data_ptr(), *logits.shape)

    def best(self, logits: Tensor, count: int) -> tuple[list[list[float]], list[list[int]]]:
        rows, width = logits.shape
        logits = checked(logits, width).contiguous()
        return self._engine.best(logits.data_ptr(), rows, width, count)
