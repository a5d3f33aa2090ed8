"""The tuned leaves. Each stands in for a plain one, and takes and gives float32 tensors.

The kernels get bare addresses, so whatever reaches them is checked here first.
"""

from typing import TYPE_CHECKING, Any, NoReturn, Self

import torch
from torch import Tensor, nn

from ..errors import CrossheadError
from ..nn import EncoderDecoder, LanguageModel
from ..nn.attention import Attend, DotProductAttention
from ..nn.leaves import Linear, Norm, Projection, Table
from ..nn.masks import Mask
from ..nn.packed import Packed
from ..search import Ranker
from . import kernels

if TYPE_CHECKING:
    from .._kernels import Engine

RESCORED = 32  # tokens of each row
TABLE_LIMIT = 32767
TABLE_CHUNK = 4096  # rows rounded at a time, to keep the temporary copies small


def tune(module: nn.Module, engine: "Engine") -> nn.Module:
    """The tuned stand-in for a plain leaf. Any other module, a subclass included, stays."""
    if type(module) is Linear:
        return TunedLinear(module, engine)
    if type(module) is Projection:
        return TunedProjection(module, engine)
    if type(module) is LanguageModel:
        share_table(module)
    if type(module) is Norm:
        return TunedNorm(module, engine)
    if type(module) is Attend:
        return TunedAttend(module, engine)
    if type(module) is Table:
        return TunedTable(module.weight)
    if type(module) is nn.Dropout:
        return nn.Identity()
    return module


def checked(x: Tensor, width: int) -> Tensor:
    if x.dtype is not torch.float32 or not x.is_cpu or x.shape[-1] != width:
        raise CrossheadError(
            f"An int8 layer takes float32 on the CPU, {width} wide, and got {x.dtype} on {x.device}"
            f' of shape {tuple(x.shape)}. For anything else, load with precision="float32".'
        )
    return x


def address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


class Tuned(nn.Module):
    """The weights are rounded and the kernels have no gradients, so this only predicts."""

    def train(self, mode: bool = True) -> Self:
        return self._refuse("train") if mode else super().train(False)

    def state_dict(self, *arguments: Any, **named: Any) -> NoReturn:
        self._refuse("be saved")

    def __getstate__(self) -> NoReturn:
        self._refuse("be saved or copied")

    def _refuse(self, action: str) -> NoReturn:
        raise CrossheadError(f'An int8 model cannot {action}. Load it with precision="float32".')


class TunedTable(Tuned):
    """16-bit rows: half the memory of float32, with an error far below that of the int8 layers."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.rows = torch.empty(table.shape, dtype=torch.int16, device="cpu")
        self.steps = torch.empty(len(table), 1, dtype=torch.float32, device="cpu")
        parts = (part.split(TABLE_CHUNK) for part in (table.data, self.rows, self.steps))
        for weight, rows, steps in zip(*parts, strict=True):
            steps.copy_(weight.abs().amax(dim=1, keepdim=True).clamp(min=1e-30) / TABLE_LIMIT)
            rows.copy_((weight / steps).round_())

    def forward(self, ids: Tensor) -> Tensor:
        return torch.embedding(self.rows, ids) * torch.embedding(self.steps, ids)


class TunedLinear(Tuned):
    def __init__(self, plain: Linear, engine: "Engine") -> None:
        super().__init__()
        self.in_features, self.out_features = plain.in_features, plain.out_features
        self.activation = plain.activation
        self._engine = engine
        self._activation = kernels.activation(plain.activation)
        weight = checked(plain.weight, self.in_features).contiguous()
        bias = None if plain.bias is None else checked(plain.bias, len(weight)).contiguous()
        self._matrix = engine.pack(weight.data_ptr(), address(bias), *weight.shape)

    def forward(self, x: Tensor) -> Tensor:
        x = checked(x, self.in_features).contiguous()
        output = x.new_empty((*x.shape[:-1], self.out_features))
        rows = x.numel() // self.in_features
        self._engine.linear(self._matrix, self._activation, x.data_ptr(), rows, output.data_ptr())
        return output

    def extra_repr(self) -> str:
        return f"{self.in_features} to {self.out_features}, activation={self.activation}"


class TunedProjection(TunedLinear):
    """Scores all tokens in int8, then the best few again from 16-bit weights. GPT-2's logits are
    small differences between large sums, and int8 alone would often put them in the wrong order."""

    def __init__(self, plain: Projection, engine: "Engine") -> None:
        super().__init__(plain, engine)
        self.table = TunedTable(plain.weight)

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous()
        logits, table = super().forward(x), self.table
        self._engine.rescore(
            self._matrix,
            table.rows.data_ptr(),
            table.steps.data_ptr(),
            x.data_ptr(),
            x.numel() // self.in_features,
            min(RESCORED, self.out_features),
            logits.data_ptr(),
        )
        return logits


def share_table(model: LanguageModel) -> None:
    """Where the projection was tied to the embeddings, keep one 16-bit copy."""
    stack = model.body.decoder if isinstance(model.body, EncoderDecoder) else model.body
    projection, table = model.output, stack.embeddings.tokens
    if isinstance(projection, TunedProjection) and isinstance(table, TunedTable):
        own = projection.table
        if torch.equal(own.steps, table.steps) and torch.equal(own.rows, table.rows):
            projection.table = table


class TunedNorm(Tuned):
    def __init__(self, plain: Norm, engine: "Engine") -> None:
        super().__init__()
        self._engine = engine
        self._epsilon = plain.epsilon
        self._width = len(plain.weight)
        self._weight = checked(plain.weight.data, self._width)
        self._bias = None if plain.bias is None else checked(plain.bias.data, self._width)

    def forward(self, x: Tensor, update: Tensor | None = None) -> Tensor:
        width = self._width
        if update is not None and update.shape != x.shape:
            x, update = torch.broadcast_tensors(x, update)
        x = checked(x, width).contiguous()
        update = None if update is None else checked(update, width).contiguous()
        output = torch.empty_like(x)
        self._engine.add_norm(
            x.data_ptr(),
            address(update),
            self._weight.data_ptr(),
            address(self._bias),
            self._epsilon,
            x.numel() // width,
            width,
            output.data_ptr(),
        )
        return output


class TunedAttend(Attend):
    """Packed attention in one kernel, which never forms the weights. So the plain way serves for
    padded batches, and whenever someone has hooked or replaced the dot product."""

    def __init__(self, plain: Attend, engine: "Engine") -> None:
        super().__init__(plain.heads, plain.dot_product)
        self.relative_positions = relative = plain.relative_positions
        self._engine = engine
        self._reach = relative.reach if relative else 0
        distances = torch.arange(-self._reach, self._reach + 1, device="cpu")
        self._bias = relative(distances).detach().T.contiguous() if relative else None

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Mask) -> Tensor:
        dot_product = self.dot_product
        ours = type(dot_product) is DotProductAttention
        watched = dot_product._forward_hooks or dot_product._forward_pre_hooks
        if not isinstance(mask, Packed) or not ours or watched:
            return super().forward(query, key, value, mask)

        rows, width = query.shape
        if key.shape != value.shape or key.dim() != 2 or width % self.heads:
            raise ValueError(f"keys of {key.shape} and values of {value.shape} do not fit together")
        query, key, value = (
            x if checked(x, width).stride(1) == 1 else x.contiguous() for x in (query, key, value)
        )
        cache = None
        if mask.cells is not None:
            store, table, fresh = mask.cells
            keys, values = store.tensors(self, key)
            if len(fresh) != len(key) or len(table) != len(mask.lengths) or keys.shape[1] != width:
                raise ValueError(f"the cache made room for {len(fresh)} keys, not {len(key)}")
            cache = (
                keys.data_ptr(),
                values.data_ptr(),
                len(keys),
                table.data_ptr(),
                table.shape[1],
                fresh.data_ptr(),
            )
        output = query.new_empty((rows, width))
        head_width, scale = width // self.heads, getattr(dot_product, "scale", None)
        self._engine.attend(
            (query.data_ptr(), query.stride(0)),
            (key.data_ptr(), key.stride(0)),
            (value.data_ptr(), value.stride(0)),
            rows,
            len(key),
            mask.lengths,
            mask.key_lengths,
            cache,
            self.heads,
            head_width,
            head_width**-0.5 if scale is None else scale,
            mask.causal,
            address(self._bias),
            self._reach,
            output.data_ptr(),
        )
        return output


class TunedRanker(Ranker):
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def normalisers(self, logits: Tensor) -> list[float]:
        logits = checked(logits, logits.shape[1]).contiguous()
        return self._engine.log_sum_exp(logits.data_ptr(), *logits.shape)

    def best(self, logits: Tensor, count: int) -> tuple[list[list[float]], list[list[int]]]:
        rows, width = logits.shape
        logits = checked(logits, width).contiguous()
        values = logits.new_empty((rows, count))
        tokens = logits.new_empty((rows, count), dtype=torch.long)
        self._engine.best(
            logits.data_ptr(), rows, width, count, values.data_ptr(), tokens.data_ptr()
        )
        return values.tolist(), tokens.tolist()
