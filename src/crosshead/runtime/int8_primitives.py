"""The quantised primitives. Each stands in for a plain one, and takes and gives float32.

The kernels get bare addresses, so whatever reaches them is checked here first.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

import torch
from torch import Tensor, nn

from ..errors import CrossheadError
from ..nn.masks import Mask
from ..nn.packed import Packed
from ..nn.positions import RotaryPositions
from ..nn.primitives import Linear, Norm
from . import kernels

if TYPE_CHECKING:
    from .._kernels import Engine, Rotary
    from .cache_file import Block


def checked(x: Tensor, width: int) -> Tensor:
    if x.dtype is not torch.float32 or not x.is_cpu or x.shape[-1] != width:
        raise CrossheadError(
            f"A quantised layer takes float32 on the CPU, {width} wide, and got {x.dtype} on "
            f'{x.device} of shape {tuple(x.shape)}. For others, load with precision="float32".'
        )
    return x


def checked_heads(x: Tensor, width: int) -> Tensor:
    """(rows, heads, width), with each row's heads side by side."""
    return x if checked(x, width).stride()[1:] == (width, 1) else x.contiguous()


def address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


class Quantised(nn.Module):
    """The weights are rounded and the kernels have no gradients, so this only predicts."""

    def train(self, mode: bool = True) -> Self:
        return self._refuse("train") if mode else super().train(False)

    def state_dict(self, *arguments: Any, **named: Any) -> NoReturn:
        self._refuse("be saved")

    def __getstate__(self) -> NoReturn:
        self._refuse("be saved or copied")

    def _refuse(self, action: str) -> NoReturn:
        raise CrossheadError(
            f'A quantised model cannot {action}. Load it with precision="float32".'
        )


class QuantisedLinear(Quantised):
    def __init__(
        self,
        plain: Linear,
        engine: "Engine",
        outliers: Sequence[int] = (),
        packed: "Block | None" = None,
        bits: int = 8,
    ) -> None:
        """`packed` is the memory of an earlier one's matrix, in place of `plain`'s weights."""
        super().__init__()
        self.in_features, self.out_features = plain.in_features, plain.out_features
        self.activation = plain.activation
        self._activations = kernels.extension().Activation.__members__
        self._engine = engine
        if packed is not None:
            self._packed = packed  # which the matrix points into
            shape = self.out_features, self.in_features
            self.matrix = engine.adopt(packed.ctypes.data, len(packed), *shape)
            return
        halved = plain.weight.dtype is torch.bfloat16 and plain.weight.is_cpu
        weight = (plain.weight if halved else checked(plain.weight, self.in_features)).contiguous()
        bias = None if plain.bias is None else checked(plain.bias, len(weight)).contiguous()
        self.matrix = engine.pack(
            weight.data_ptr(), address(bias), len(weight), weight.shape[1], halved, bits, outliers
        )

    @property
    def kernel_activation(self) -> Any:
        return self._activations[self.activation or "none"]

    def forward(self, x: Tensor) -> Tensor:
        x = checked(x, self.in_features).contiguous()
        output = x.new_empty((*x.shape[:-1], self.out_features))
        rows = x.numel() // self.in_features
        self._engine.linear(
            self.matrix, self.kernel_activation, x.data_ptr(), rows, output.data_ptr()
        )
        return output

    def extra_repr(self) -> str:
        return f"{self.in_features} to {self.out_features}, activation={self.activation}"


class FusedNorm(Quantised):
    def __init__(self, plain: Norm, engine: "Engine") -> None:
        super().__init__()
        self._engine = engine
        self.width = len(plain.weight)
        self._weight = checked(plain.weight.data, self.width)
        self._bias = None if plain.bias is None else checked(plain.bias.data, self.width)
        tensors = self._weight.data_ptr(), address(self._bias)
        self.settings = (*tensors, plain.epsilon, self.width, plain.centred)

    def forward(self, x: Tensor, update: Tensor | None = None) -> Tensor:
        width = self.width
        if update is not None and update.shape != x.shape:
            x, update = torch.broadcast_tensors(x, update)
        x = checked(x, width).contiguous()
        update = None if update is None else checked(update, width).contiguous()
        output = torch.empty_like(x)
        rows = x.numel() // width
        self._engine.add_norm(self.settings, x.data_ptr(), address(update), rows, output.data_ptr())
        return output


class FusedRotary(Quantised):
    def __init__(self, plain: RotaryPositions, engine: "Engine") -> None:
        super().__init__()
        self._engine, self._plain = engine, plain.forward
        self._speeds = checked(plain.speeds, len(plain.speeds)).contiguous()
        self.width = 2 * len(plain.speeds)

    def settings(self, heads: int) -> "Rotary":
        return heads, self.width, self._speeds.data_ptr()

    def forward(self, x: Tensor, mask: Mask, start: int = 0) -> Tensor:
        if not isinstance(mask, Packed):
            return self._plain(x, mask, start)
        (rows, heads, _), x = x.shape, checked_heads(x, self.width)
        output, positions = x.new_empty(x.shape), positions_address(mask, rows)
        strided = x.data_ptr(), x.stride(0)
        self._engine.rotate_heads(self.settings(heads), strided, rows, positions, output.data_ptr())
        return output


def positions_address(layout: Packed, rows: int) -> int:
    if layout.positions.shape != (rows,):
        raise ValueError(f"the layout has {len(layout.positions)} tokens, and the tensor {rows}")
    return layout.positions.data_ptr()
