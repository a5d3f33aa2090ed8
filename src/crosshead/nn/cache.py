"""The key-value cache, which lets a decoder read each token once."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .packed import Packed, Slots

NO_SLOT = -1
SPARE_KEYS = 16  # in each row of the table, so that it need not grow at every step


class Cache:
    """Keys and values of the tokens read so far, one slot per token.

    A sequence is a row of slot numbers. Beams that share a past share its slots, so forking or
    dropping a sequence moves only those numbers, never a key or a value.

        cache = Cache()
        decoder(prompt, tgt_mask=cache.extend([len(prompt)]))
        decoder(next_token, tgt_mask=cache.extend([1]))
    """

    def __init__(self) -> None:
        self._lengths: list[int] = []
        self._table = torch.empty(0, 0, dtype=torch.long)  # (sequences, longest)
        self._capacity = 0
        self._free: list[int] = []
        self._tensors: dict[object, tuple[Tensor, Tensor]] = {}

    def select(self, sequences: Sequence[int]) -> None:
        """Go on with these sequences, in this order. Naming one twice forks it."""
        if list(sequences) == list(range(len(self._lengths))):
            return
        self._lengths = [self._lengths[index] for index in sequences]
        self._table = self._table[list(sequences), : max(self._lengths, default=0) + SPARE_KEYS]

    def extend(self, counts: Sequence[int]) -> Packed:
        """Make room for `counts[i]` more tokens in sequence i, and return their layout.

        Counts beyond the last sequence begin new ones.
        """
        before = self._lengths + [0] * (len(counts) - len(self._lengths))
        lengths = [old + new for old, new in zip(before, counts, strict=True)]
        fresh, table = self._take(sum(counts)), self._table
        more_sequences = len(lengths) - len(self._lengths)
        more_keys = max(lengths, default=0) - table.shape[1]
        if more_sequences or more_keys > 0:
            spare = max(more_keys + SPARE_KEYS, 0)
            table = functional.pad(table, (0, spare, 0, more_sequences), value=NO_SLOT)
        if any(counts):
            width, spans = table.shape[1], enumerate(zip(before, lengths, strict=True))
            places = [row * width + key for row, span in spans for key in range(*span)]
            table.put_(torch.tensor(places), fresh)
        self._lengths, self._table = lengths, table
        return Packed(counts, seen=lengths, cells=Slots(self, table, fresh))

    def tensors(self, owner: object, like: Tensor) -> tuple[Tensor, Tensor]:
        """One attention's keys and values, each (slots, width)."""
        held = self._tensors.get(owner)
        if held is None or len(held[0]) < self._capacity:
            keys, values = (like.new_empty(self._capacity, like.shape[-1]) for _ in range(2))
            if held is not None:
                keys[: len(held[0])], values[: len(held[1])] = held
            held = self._tensors[owner] = keys, values
        return held

    def _take(self, count: int) -> Tensor:
        if len(self._free) < count:
            # A slot that no sequence names any more is free again.
            used = self._table[self._table != NO_SLOT].unique()
            needed = len(used) + count
            if 5 * needed > 4 * self._capacity:  # keep some slack, so that sweeps stay rare
                self._capacity = 2 * needed + SPARE_KEYS
            free = torch.ones(self._capacity, dtype=torch.bool)
            free[used] = False
            self._free = free.nonzero()[:, 0].tolist()
        taken = self._free[:count]
        del self._free[:count]
        return torch.tensor(taken, dtype=torch.long)
