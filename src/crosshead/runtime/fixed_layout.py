"""The layout of a decoding step in tensors that never move, as a CUDA graph needs them.

Rows and keys are padded to a fixed size. A spare row repeats the last real one, so it writes the
same key to the same slot, and a spare key repeats its row's first and is hidden.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

from ..nn import Packed
from ..nn.cache import NO_SLOT
from ..nn.packed import Block, Slots


class FixedLayout(Packed):
    """One query for each of `rows` sequences. `load` gives it each step's numbers."""

    _block_of_all: Block
    _windows: dict[int, "FixedLayout"]

    @classmethod
    def like(
        cls, layout: Packed, windows: Iterable[int], rows: int, keys: int, device: torch.device
    ) -> "FixedLayout":
        """Over the same cache. Each window has a cache, and so a layout, of its own."""
        assert layout.cells
        table = torch.zeros(rows, keys, dtype=torch.long, device=device)
        order = torch.arange(rows, device=device)
        writes = bool(layout.cells.fresh.numel())  # which a source that has been read does not
        cells = Slots(layout.cells.store, table, order.new_zeros(rows * writes))
        fixed = cls([1] * rows, causal=writes, seen=[1] * rows, cells=cells)
        positions = torch.zeros_like(order)
        block = Block(order[:, None], table.clone(), order, table.bool(), positions[:, None])
        local = {
            window: cls.like(layout.within(window), (), rows, keys, device) for window in windows
        }
        vars(fixed).update(positions=positions, _block_of_all=block, _windows=local)
        return fixed

    def load(self, layout: Packed) -> None:
        assert layout.cells
        assert self.cells
        block, (rows, keys) = self._block_of_all, self.cells.table.shape
        lengths = padded(torch.tensor(layout.key_lengths), rows)
        table = padded(layout.cells.table[:, :keys], rows)
        table = functional.pad(table, (0, keys - table.shape[1]), value=NO_SLOT)
        self.cells.table.copy_(table)
        self.positions.copy_(lengths - 1)
        if self.causal:
            self.cells.fresh.copy_(padded(layout.cells.fresh, rows))
        torch.ne(self.cells.table, NO_SLOT, out=block.real_keys)
        torch.where(block.real_keys, self.cells.table, self.cells.table[:, :1], out=block.keys)
        for window, local in self._windows.items():
            local.load(layout.within(window))

    def seen_by(self, target: Packed) -> Packed:
        return self

    def within(self, window: int | None) -> Packed:
        return self._windows[window] if window else self

    def blocks(self, window: int | None) -> list[Block]:
        return [self._block_of_all]


def padded(tensor: Tensor, rows: int) -> Tensor:
    """With its last row repeated."""
    return torch.cat([tensor, tensor[-1:].expand(rows - len(tensor), *tensor.shape[1:])])
