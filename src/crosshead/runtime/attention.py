"""Packed attention in one kernel, which never forms the weights.

So the plain way serves for padded batches, and whenever someone has hooked or replaced the dot
product or the relative positions.
"""

from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from ..nn.attention import Attend
from ..nn.hooks import is_hooked
from ..nn.masks import Mask
from ..nn.packed import Packed
from .int8_primitives import address, checked_heads
from .source_attention import SourceCache

if TYPE_CHECKING:
    from .._kernels import Attention, Cached, Engine, Layout


@cache
def no_rows(heads: tuple[int, int], dtype: torch.dtype) -> Tensor:
    return torch.empty(0, *heads, dtype=dtype, device="cpu")


class FusedAttend(Attend):
    """Writes the cache and attends, in one kernel."""

    # A step reads the whole cache, so half the bytes is half the time. The error is a twentieth
    # of what int8 has already made.
    cached_as: ClassVar[torch.dtype] = torch.float16
    rounds: ClassVar[bool] = True  # many queries are multiplied as 16-bit integers

    def __init__(self, plain: Attend, engine: "Engine") -> None:
        super().__init__(plain.heads, plain.dot_product, plain.causal, plain.window)
        self.relative_positions = plain.relative_positions
        self._engine = engine
        self._bias = self._bias_by_distance()
        self._as_loaded = (plain.relative_positions,)  # in a tuple, so as not to be a child twice

    def fits_kernel(self) -> bool:
        """Whether nobody has hooked or replaced the dot product or the relative positions."""
        relative = self.relative_positions
        same = relative is self._as_loaded[0] and (relative is None or not is_hooked(relative))
        return same and self.is_standard()

    def cache(self, key: Tensor, value: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
        """Leaves the writing to `forward`."""
        return key, value

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Mask) -> Tensor:
        if not isinstance(mask, Packed) or not self.takes(query):
            return super().forward(query, *super().cache(key, value, mask), mask)
        if key.shape != value.shape or key.dim() != 3 or query.shape[1] != self.heads:
            raise ValueError(f"keys of {key.shape} and values of {value.shape} do not fit together")
        rows, _, width = query.shape
        query, key, value = (checked_heads(x, width) for x in (query, key, value))
        output, key_heads = query.new_empty(query.shape), (key.shape[1], width)
        mask = mask.within(self.window)
        cached = self.addresses(mask, key_heads)
        self._engine.attend(
            self.settings(key_heads),
            (query.data_ptr(), query.stride(0)),
            (key.data_ptr(), key.stride(0)),
            (value.data_ptr(), value.stride(0)),
            rows,
            len(key),
            self.layout(mask, watched=cached[-1]),
            cached,
            output.data_ptr(),
        )
        return output

    def settings(self, key_heads: tuple[int, int]) -> "Attention":
        """The kernel's arguments, given the number and the width of the key/value heads."""
        (count, width), scale = key_heads, getattr(self.dot_product, "scale", None)
        if not count or self.heads % count:
            raise ValueError(f"{self.heads} heads do not divide among {count} key/value heads")
        reach = 0 if self._bias is None else self._bias.shape[1] // 2
        scale, group = width**-0.5 if scale is None else scale, self.heads // count
        bias, window = address(self._bias), self.window or 0
        return self.heads, width, scale, bias, reach, group, window, self.rounds

    def layout(self, mask: Packed, watched: bool = True) -> "Layout":
        """The sequences' lengths and slots, from a mask that is `within` this one's window."""
        causal, lengths = self.causal or mask.causal, mask.lengths
        if mask.cells is None:
            return lengths, mask.key_lengths, causal, None
        store, table, fresh = mask.cells
        sequences, longest = table.shape
        if sequences != len(lengths):
            raise ValueError("the cache was laid out for other sequences")
        weights = 0
        if watched and isinstance(store, SourceCache):
            weights = store.weights_address(mask, longest)
        slots = table.data_ptr(), longest, fresh.data_ptr(), fresh.numel(), weights
        return lengths, mask.key_lengths, causal, slots

    def addresses(self, mask: Packed, key_heads: tuple[int, int]) -> "Cached":
        """Where the cache of such a mask has this attention's keys and values."""
        if mask.cells is None:
            return 0, 0, False, 0, False
        store = mask.cells.store
        keys, values = store.tensors(self, no_rows(key_heads, self.cached_as))
        (capacity, heads, width), dtype = keys.shape, keys.dtype
        if (heads, width) != key_heads:
            raise ValueError("the cache was laid out for other heads")
        if dtype not in (torch.float16, torch.float32) or not keys.is_cpu:
            raise ValueError(f"the cache was filled in {dtype} on {keys.device}")
        watched = isinstance(store, SourceCache) and self is store.attend
        return keys.data_ptr(), values.data_ptr(), dtype is torch.float16, capacity, watched

    def takes(self, query: Tensor) -> bool:
        """Whether the kernel runs for queries of this type, on this device."""
        return self.fits_kernel()

    def _bias_by_distance(self) -> Tensor | None:
        if (relative := self.relative_positions) is None:
            return None
        distances = torch.arange(-relative.reach, relative.reach + 1, device="cpu")
        return relative(distances).detach().T.contiguous()


class Float32FusedAttend(FusedAttend):
    """The same kernel in a float32 model, for as long as that only predicts."""

    cached_as, rounds = torch.float32, False
    stands_for = Attend  # so that the model can still be saved

    def __init__(self, plain: Attend, engine: "Engine") -> None:
        super().__init__(plain, engine)
        self._bias_source: Tensor | None = None

    def takes(self, query: Tensor) -> bool:
        learns = self.dot_product.training or torch.is_grad_enabled()
        if learns or query.dtype is not torch.float32 or not query.is_cpu or not self.fits_kernel():
            return False
        if (relative := self.relative_positions) is not None:
            source = self._bias_source
            if source is None or not torch.equal(source, relative.weight):  # it has been trained
                self._bias, self._bias_source = self._bias_by_distance(), relative.weight.clone()
        return True

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """A copy is a plain `Attend`, since it may be opened where there are no kernels."""
        names = vars(Attend(self.heads, self.dot_product))
        state = {name: value for name, value in vars(self).items() if name in names}
        return Attend, (self.heads, self.dot_product), state
