"""The key-value cache, which lets a decoder read each token once."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .packed import Cells, Packed

NO_CELL = -1


class Cache:
    """Keys and values of the tokens read so far, one cell per token.

    A sequence is a row of cell numbers. Beams that share a past share its cells, so forking or
    dropping a sequence moves only those numbers, never a key or a value.

        cache = Cache()
        decoder(prompt, tgt_mask=cache.extend([len(prompt)]))
        decoder(next_token, tgt_mask=cache.extend([1]))
    """

    def __init__(self) -> None:
        self._lengths: list[int] = []
        self._table = torch.empty(0, 0, dtype=torch.long)  # (sequences, longest)
        self._capacity = 0
        self._free = torch.empty(0, dtype=torch.long)
        self._tensors: dict[object, tuple[Tensor, Tensor]] = {}

    def select(self, sequences: Sequence[int]) -> None:
        """Go on with these sequences, in this order. Naming one twice forks it."""
        if list(sequences) == list(range(len(self._lengths))):
            return
        self._lengths = [self._lengths[index] for index in sequences]
        self._table = self._table[list(sequences), : max(self._lengths, default=0)]

    def extend(self, counts: Sequence[int]) -> Packed:
        """Make room for `counts[i]` more tokens in sequence i, and return their layout.

        Counts beyond the last sequence begin new ones.
        """
        before = self._lengths + [0] * (len(counts) - len(self._lengths))
        lengths = [old + new for old, new in zip(before, counts, strict=True)]
        fresh = self._take(sum(counts))
        more_sequences, more_keys = len(lengths) - len(self._lengths), max(lengths, default=0)
        more_keys -= self._table.shape[1]
        table = functional.pad(self._table, (0, more_keys, 0, more_sequences), value=NO_CELL)
        layout = Packed(counts, seen=lengths, cells=Cells(self, table, fresh))
        if any(counts):
            table[layout.owners, layout.positions] = fresh
        self._lengths, self._table = lengths, table
        return layout

    def tensors(self, owner: object, like: Tensor) -> tuple[Tensor, Tensor]:
        """One attention's keys and values, each (cells, width)."""
        held = self._tensors.get(owner)
        if held is None or len(held[0]) < self._capacity:
            keys, values = (like.new_empty(self._capacity, like.shape[-1]) for _ in range(2))
            if held is not None:
                keys[: len(held[0])], values[: len(held[1])] = held
            held = self._tensors[owner] = keys, values
        return held

    def _take(self, count: int) -> Tensor:
        if len(self._free) < count:
            # A cell that no sequence names any more is free again.
            used = self._table[self._table != NO_CELL].unique()
            needed = len(used) + count
            if 5 * needed > 4 * self._capacity:  # keep some slack, so that sweeps stay rare
                self._capacity = 2 * needed
            free = torch.ones(self._capacity, dtype=torch.bool)
            free[used] = False
            self._free = free.nonzero()[:, 0]
        taken, self._free = self._free[:count], self._free[count:]
        return taken
