"""Primitives that train fast on a CPU. They share the plain ones' parameters and names.

Each falls back on its plain parent for whatever the kernels do not cover.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from ..nn.attention import Attend
from ..nn.masks import Mask
from ..nn.packed import Packed
from ..nn.primitives import ACTIVATIONS, Linear, Projection
from .gradients import affine, drop, packed_attention
from .int8_primitives import checked_heads

if TYPE_CHECKING:
    from .._kernels import Engine


def use_training_kernels(module: nn.Module, engine: "Engine") -> None:
    """Swap the primitives within a module."""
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
        super().__init__(plain.heads, plain.dot_product, plain.causal, plain.window)
        self._engine = engine

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Mask) -> Tensor:
        if (
            not isinstance(mask, Packed)
            or mask.cells is not None
            or 0 in (*mask.lengths, *mask.key_lengths)
            or (self.window and max(mask.key_lengths) > self.window)
            or not self.is_standard()
            or not suits(query, key, value)
            or key.shape != value.shape
        ):
            return super().forward(query, key, value, mask)
        if (group := self.heads // key.shape[1]) > 1:
            key, value = (x.repeat_interleave(group, dim=1) for x in (key, value))
        dot_product: Any = self.dot_product
        scale = dot_product.scale or query.shape[2] ** -0.5
        rate = dot_product.dropout if self.training else 0.0
        mask = replace(mask, causal=True) if self.causal and not mask.causal else mask
        inputs = (checked_heads(x, query.shape[2]).flatten(1) for x in (query, key, value))
        return packed_attention(self._engine, mask, self.heads, scale, rate, *inputs).view_as(query)
