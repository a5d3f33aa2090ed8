"""The leaves that train fast on a CPU. They share the plain leaves' parameters and their names.

Each leaves to its plain parent whatever the kernels do not cover.
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ..nn.attention import Attend
from ..nn.masks import Mask
from ..nn.packed import Packed
from ..nn.primitives import ACTIVATIONS, Linear, Projection
from .attention import is_untouched
from .gradients import affine, drop, packed_attention

if TYPE_CHECKING:
    from .._kernels import Engine


def use_training_kernels(module: nn.Module, engine: "Engine") -> None:
    """Swap the leaves within a module."""
    for name, child in module.named_children():
        if type(child) is Linear or type(child) is Projection:
            setattr(module, name, TrainingLinear(child, engine))
        elif type(child) is nn.Dropout:
            setattr(module, name, TrainingDropout(child, engine))
        elif type(child) is Attend and child.relative_positions is None:
            setattr(module, name, TrainingAttend(child, engine))
        else:
            use_training_kernels(child, engine)


def suits(*tensors: Tensor) -> bool:
    return all(x.dtype is torch.float32 and x.is_cpu and x.numel() for x in tensors)


class TrainingLinear(Linear):
    def __init__(self, plain: Linear, engine: "Engine") -> None:
        with torch.device("meta"):
            super().__init__(plain.in_features, plain.out_features, False, plain.activation)
        self.weight, self.bias = plain.weight, plain.bias
        self._engine = engine

    def forward(self, x: Tensor) -> Tensor:
        if x.dim() != 2 or not suits(x, self.weight):
            return super().forward(x)
        x = affine(self._engine, x, self.weight, self.bias)
        return ACTIVATIONS[self.activation](x) if self.activation else x


class TrainingDropout(nn.Dropout):
    def __init__(self, plain: nn.Dropout, engine: "Engine") -> None:
        super().__init__(plain.p)
        self._engine = engine

    def forward(self, x: Tensor) -> Tensor:
        if self.training and 0 < self.p < 1 and suits(x):
            return drop(self._engine, x, self.p)
        return super().forward(x)


class TrainingAttend(Attend):
    def __init__(self, plain: Attend, engine: "Engine") -> None:
        super().__init__(plain.heads, plain.dot_product)
        self._engine = engine

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Mask) -> Tensor:
        dot_product, inputs = self.dot_product, (query, key, value)
        if (
            not isinstance(mask, Packed)
            or mask.cells is not None
            or 0 in (*mask.lengths, *mask.key_lengths)
            or not is_untouched(dot_product)
            or not suits(*inputs)
            or key.shape != value.shape
            or any(x.stride(1) != 1 or x.shape[1] != query.shape[1] for x in inputs)
        ):
            return super().forward(query, key, value, mask)
        scale = dot_product.scale or (query.shape[1] // self.heads) ** -0.5
        rate = dot_product.dropout if self.training else 0.0
        return packed_attention(self._engine, mask, self.heads, scale, rate, *inputs)
