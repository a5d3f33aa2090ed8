"""A quantised model's embeddings, and its projection onto the vocabulary."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ..nn.primitives import Projection
from . import kernels
from .int8_primitives import Quantised, QuantisedLinear

if TYPE_CHECKING:
    from .._kernels import Engine
    from .cache_file import Block

RESCORED = 32  # tokens of each row
INT16_MAX = 32767
CHUNK_ROWS = 512  # rows rounded at a time, to keep the temporary copies small


class QuantisedEmbedding(Quantised):
    """16-bit rows: half the memory of float32, with an error far below that of the int8 layers."""

    def __init__(self, table: Tensor | tuple[Tensor, Tensor]) -> None:
        """Takes the weights, or the `rows` and `steps` that they have been rounded to."""
        super().__init__()
        self._look_up = kernels.extension().look_up
        if isinstance(table, tuple):
            self.rows, self.steps = table
            return
        self.rows = torch.empty(table.shape, dtype=torch.int16, device="cpu")
        self.steps = torch.empty(len(table), 1, dtype=torch.float32, device="cpu")
        parts = (part.split(CHUNK_ROWS) for part in (table.data, self.rows, self.steps))
        for weight, rows, steps in zip(*parts, strict=True):
            weight = weight.float()
            steps.copy_(weight.abs().amax(dim=1, keepdim=True).clamp(min=1e-30) / INT16_MAX)
            rows.copy_((weight / steps).round_())

    def forward(self, ids: Tensor) -> Tensor:
        if ids.dtype is not torch.long or not ids.is_cpu or not ids.is_contiguous():
            return torch.embedding(self.rows, ids) * torch.embedding(self.steps, ids)
        rows, width = self.rows.shape
        output = self.steps.new_empty((*ids.shape, width))
        table = self.rows.data_ptr(), self.steps.data_ptr(), rows, width
        self._look_up(*table, ids.data_ptr(), ids.numel(), output.data_ptr())
        return output


class QuantisedProjection(QuantisedLinear):
    """Scores all tokens in int8, then the best few again from the unrounded input and any table.

    GPT-2's logits are small differences between large sums, which int8 alone would often misorder.
    """

    def __init__(
        self,
        plain: Projection,
        table: QuantisedEmbedding | None,
        engine: "Engine",
        packed: "Block | None" = None,
    ) -> None:
        super().__init__(plain, engine, packed=packed)
        self.table = table

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous()
        logits, table = super().forward(x), self.table
        self._engine.rescore(
            self.matrix,
            table.rows.data_ptr() if table else 0,
            table.steps.data_ptr() if table else 0,
            x.data_ptr(),
            x.numel() // self.in_features,
            min(RESCORED, self.out_features),
            logits.data_ptr(),
        )
        return logits


class Vocabulary(QuantisedProjection):
    """Tokens' vectors as one int8 matrix, with no 16-bit table beside it."""

    def __init__(self, weight: Tensor, engine: "Engine", packed: "Block | None" = None) -> None:
        with torch.device("meta"):
            plain = Projection(weight.shape[1], len(weight), bias=False)
        plain.weight = nn.Parameter(weight.data, requires_grad=False)
        super().__init__(plain, None, engine, packed)


class VocabularyEmbedding(Quantised):
    """Reads its rows back out of that matrix."""

    def __init__(self, projection: Vocabulary) -> None:
        super().__init__()
        self.projection = projection

    def forward(self, ids: Tensor) -> Tensor:
        ids = ids.to("cpu", torch.long).contiguous()
        shape = *ids.shape, self.projection.in_features
        output = ids.new_empty(shape, dtype=torch.float32)
        self.projection.matrix.look_up(ids.data_ptr(), ids.numel(), output.data_ptr())
        return output
