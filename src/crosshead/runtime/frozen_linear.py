"""A linear layer that does not learn, in int8 both on the way forward and for the gradient."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.autograd import Function

from ..nn.primitives import Linear
from .int8_primitives import QuantisedLinear

if TYPE_CHECKING:
    from .._kernels import Engine


class FrozenLinear:
    """Not a module, so that the model around it may be put in training mode."""

    def __init__(self, plain: Linear, engine: "Engine", outliers: Sequence[int]) -> None:
        """`plain` has no activation. `outliers` are the inputs to leave in floating point."""
        with torch.device("meta"):
            transposed = Linear(plain.out_features, plain.in_features, bias=False)
        transposed.weight = nn.Parameter(plain.weight.T, requires_grad=False)
        self.forward = QuantisedLinear(plain, engine, outliers).forward
        self.backward = QuantisedLinear(transposed, engine).forward

    def __call__(self, x: Tensor) -> Tensor:
        return through(x, self)


class Through(Function):
    @staticmethod
    def forward(context: Any, x: Tensor, layer: FrozenLinear) -> Tensor:
        context.layer = layer
        return layer.forward(x)

    @staticmethod
    def backward(context: Any, above: Tensor) -> tuple[Tensor, None]:
        return context.layer.backward(above), None


through: Callable[..., Tensor] = Through.apply
