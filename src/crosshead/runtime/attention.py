"""Packed attention in one kernel, which never forms the weights.

So the plain way serves for padded batches, and whenever someone has hooked or replaced the dot
product or the relative positions.
"""

from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, TypeGuard

import torch
from torch import Tensor, nn
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks

from ..nn.attention import Attend, DotProductAttention
from ..nn.masks import Mask
from ..nn.packed import Packed
from .int8_primitives import address, checked

if TYPE_CHECKING:
    from .._kernels import Attention, Engine, Layout


def all_are_hooked() -> bool:
    return bool(_global_forward_hooks or _global_forward_pre_hooks)


def is_hooked(module: nn.Module) -> bool:
    """Whether calling it does anything but run its class's `forward`."""
    own = module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module)
    return bool(own) or all_are_hooked()


def is_untouched(dot_product: nn.Module) -> TypeGuard[DotProductAttention]:
    return type(dot_product) is DotProductAttention and not is_hooked(dot_product)


@cache
def no_rows(width: int, dtype: torch.dtype) -> Tensor:
    return torch.empty(0, width, dtype=dtype, device="cpu")


class FusedAttend(Attend):
    # A step reads the whole cache, so half the bytes is half the time. The error is a twentieth
    # of what int8 has already made.
    cached_as: ClassVar[torch.dtype] = torch.float16

    def __init__(self, plain: Attend, engine: "Engine") -> None:
        super().__init__(plain.heads, plain.dot_product)
        self.relative_positions = plain.relative_positions
        self._engine = engine
        self._bias = self._bias_by_distance()
        self._as_loaded = (plain.relative_positions,)  # in a tuple, so as not to be a child twice

    def fits_kernel(self) -> bool:
        relative = self.relative_positions
        same = relative is self._as_loaded[0] and (relative is None or not is_hooked(relative))
        return same and is_untouched(self.dot_product)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Mask) -> Tensor:
        if not isinstance(mask, Packed) or not self.fits_kernel():
            return super().forward(query, key, value, mask)
        rows, width = query.shape
        if key.shape != value.shape or key.dim() != 2 or width % self.heads:
            raise ValueError(f"keys of {key.shape} and values of {value.shape} do not fit together")
        query, key, value = (
            x if checked(x, width).stride(1) == 1 else x.contiguous() for x in (query, key, value)
        )
        output = query.new_empty((rows, width))
        self._engine.attend(
            self.settings(width),
            (query.data_ptr(), query.stride(0)),
            (key.data_ptr(), key.stride(0)),
            (value.data_ptr(), value.stride(0)),
            rows,
            len(key),
            self.layout(mask, width),
            output.data_ptr(),
        )
        return output

    def settings(self, width: int) -> "Attention":
        head_width, scale = width // self.heads, getattr(self.dot_product, "scale", None)
        reach = 0 if self._bias is None else self._bias.shape[1] // 2
        scale = head_width**-0.5 if scale is None else scale
        return self.heads, head_width, scale, address(self._bias), reach

    def layout(self, mask: Packed, width: int) -> "Layout":
        if mask.cells is None:
            return mask.lengths, mask.key_lengths, mask.causal, None
        store, table, fresh = mask.cells
        keys, values = store.tensors(self, no_rows(width, self.cached_as))
        (sequences, longest), (capacity, held_width) = table.shape, keys.shape
        if sequences != len(mask.lengths) or held_width != width:
            raise ValueError("the cache was laid out for other sequences")
        if keys.dtype not in (torch.float16, torch.float32) or not keys.is_cpu:
            raise ValueError(f"the cache was filled in {keys.dtype} on {keys.device}")
        slots = (
            keys.data_ptr(),
            values.data_ptr(),
            keys.dtype is torch.float16,
            capacity,
            table.data_ptr(),
            longest,
            fresh.data_ptr(),
            fresh.numel(),
        )
        return mask.lengths, mask.key_lengths, mask.causal, slots

    def _bias_by_distance(self) -> Tensor | None:
        if (relative := self.relative_positions) is None:
            return None
        distances = torch.arange(-relative.reach, relative.reach + 1, device="cpu")
        return relative(distances).detach().T.contiguous()


class Float32FusedAttend(FusedAttend):
    """The same kernel in a float32 model, for as long as that only predicts."""

    cached_as = torch.float32

    def __init__(self, plain: Attend, engine: "Engine") -> None:
        super().__init__(plain, engine)
        self._bias_source: Tensor | None = None

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Mask) -> Tensor:
        learns = self.dot_product.training or torch.is_grad_enabled()
        if learns or query.dtype is not torch.float32 or not query.is_cpu or not self.fits_kernel():
            return Attend.forward(self, query, key, value, mask)
        if (relative := self.relative_positions) is not None:
            source = self._bias_source
            if source is None or not torch.equal(source, relative.weight):  # it has been trained
                self._bias, self._bias_source = self._bias_by_distance(), relative.weight.clone()
        return super().forward(query, key, value, mask)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """A copy is a plain `Attend`, since it may be opened where there are no kernels."""
        names = vars(Attend(self.heads, self.dot_product))
        state = {name: value for name, value in vars(self).items() if name in names}
        return Attend, (self.heads, self.dot_product), state
