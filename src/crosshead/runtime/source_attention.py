"""Adds up how much cross-attention each source token gets while a decoder writes.

The layer is the last but one.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy
from numpy.typing import NDArray
from torch import Tensor

from ..nn import Cache, Decoder, Packed, attention
from ..nn.attention import Attend
from ..nn.cache import NO_SLOT

Weights = NDArray[numpy.float32]


class SourceCache(Cache):
    """The sources' keys and values, and each hypothesis's total attention to its source."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        layer = decoder.layers[max(len(decoder.layers) - 2, 0)]
        attend = getattr(getattr(layer, "cross_attention", None), "attend", None)
        self.attend = attend if isinstance(attend, Attend) else None  # someone may replace it
        self._watching = False
        self._weights: Weights | None = None  # of this step: (hypotheses, heads, keys)
        self.recomputed: list[Tensor] = []  # the same from the hook, on the device; at most one
        self._totals: Weights = numpy.zeros((0, 0), numpy.float32)  # (hypotheses, keys)

    def totals(self, row: int, keys: int) -> tuple[float, ...]:
        """A hypothesis's weight on each source token, as the heads' mean, summed over its steps."""
        return tuple(self._totals[row, :keys].tolist()) if self.attend else ()

    def weights_address(self, layout: Packed, longest: int) -> int:
        """Where the kernel is to leave the weights of `attend`; 0 if nobody wants them."""
        if not self._watching or not self.attend:
            return 0
        shape = sum(layout.lengths), self.attend.heads, longest
        self._weights = numpy.zeros(shape, numpy.float32)
        return self._weights.ctypes.data

    @contextmanager
    def watching(self, parents: Sequence[int], like: Tensor) -> Iterator[None]:
        """Count the step that runs meanwhile, of one token a row. `like` is as its queries are."""
        if (attend := self.attend) is None:
            yield
            return
        # A hook would take the layer off its recorded path, so the kernel is asked where it runs.
        fused = hasattr(attend, "takes") and attend.takes(like)  # type: ignore[operator]
        self._watching = True
        try:
            with nullcontext() if fused else attend.register_forward_hook(self._recompute):
                yield
        finally:
            self._watching = False
        if self.recomputed:
            self._weights = self.recomputed.pop().cpu().numpy()
        assert self._weights is not None
        earlier, self._totals = self._totals, self._weights.sum(axis=1) / attend.heads
        if keys := min(earlier.shape[1], self._totals.shape[1]):
            self._totals[: len(parents), :keys] += earlier[list(parents), :keys]

    def _recompute(self, attend: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        query, key, _, layout = inputs
        table = layout.cells.table.to(query.device)
        keys = self.tensors(attend, key)[0][table.clamp(min=0)].transpose(1, 2).float()
        scale = getattr(attend.dot_product, "scale", None)
        visible = (table != NO_SLOT)[:, None, None]
        _, weights = attention(query[:, :, None].float(), keys, keys[..., :0], visible, scale=scale)
        self.recomputed = [weights[:, :, 0]]
