"""The key-value cache, which lets a decoder read each token once."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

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
        self._capacity = self._first_capacity = 0
        self._free: list[int] = []
        self._tensors: dict[object, tuple[Tensor, Tensor]] = {}
        self._pointing: dict[object, Any] = {}  # whatever points into those, until they move
        self._counts: Sequence[int] = ()  # of the latest `extend`
        self._fresh: Tensor | None = None
        # Layers with a window need only the latest keys, so each window has a cache of its own.
        self._local: dict[int, Cache] = {}
        self._local_layouts: dict[int, Packed] = {}

    def select(self, sequences: Sequence[int]) -> None:
        """Go on with these sequences, in this order. Naming one twice forks it."""
        if list(sequences) == list(range(len(self._lengths))):
            return
        for local in self._local.values():
            local.select(sequences)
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
        self._lengths, self._table, self._counts = lengths, table, counts
        self._fresh, self._local_layouts = fresh, {}
        return Packed(counts, seen=lengths, cells=Slots(self, table, fresh))

    def within(self, window: int, fresh: Tensor) -> Packed:
        """The latest layout again, over the cache that layers with this window share."""
        if fresh is not self._fresh:
            raise ValueError("with a window, run each layout before the next call of extend")
        if window not in self._local_layouts:
            local = self._local.setdefault(window, Cache())
            local._first_capacity = self._first_capacity
            if max(local._lengths, default=0) >= window + SPARE_KEYS:
                local._keep(
                    [max(length - window + 1, 0) for length in local._lengths], local._lengths
                )
            self._local_layouts[window] = local.extend(self._counts)
        return self._local_layouts[window]

    def rewind(self, count: int) -> bool:
        """Forget every sequence's last tokens. False if a window would need keys that are gone."""
        if count > min(self._lengths, default=0):
            return False
        for window, local in self._local.items():
            for held, length in zip(local._lengths, self._lengths, strict=True):
                if held - count < min(window - 1, length - count):
                    return False
        for cache in (self, *self._local.values()):
            cache._keep([0] * len(cache._lengths), [length - count for length in cache._lengths])
        return True

    def _keep(self, starts: Sequence[int], ends: Sequence[int]) -> None:
        """Keep only this stretch of each sequence's slots."""
        self._lengths = [end - start for start, end in zip(starts, ends, strict=True)]
        rows = [row[start:end] for row, start, end in zip(self._table, starts, ends, strict=True)]
        self._table = pad_sequence(rows, batch_first=True, padding_value=NO_SLOT)

    def tensors(self, owner: object, like: Tensor) -> tuple[Tensor, Tensor]:
        """One attention's keys and values, each (slots, heads, head_width)."""
        held = self._tensors.get(owner)
        if held is None or len(held[0]) < self._capacity:
            keys, values = (like.new_empty(self._capacity, *like.shape[1:]) for _ in range(2))
            if held is not None:
                keys[: len(held[0])], values[: len(held[1])] = held
            held = self._tensors[owner] = keys, values
        return held

    def _used_slots(self) -> Tensor:
        """In order. A slot that no sequence names any more is free again."""
        return self._table[self._table != NO_SLOT].unique()

    def _take(self, count: int) -> Tensor:
        if len(self._free) < count:
            used = self._used_slots()
            needed = len(used) + count
            if 5 * needed > 4 * self._capacity:  # keep some slack, so that sweeps stay rare
                self._capacity = max(3 * needed // 2 + 4 * SPARE_KEYS, self._first_capacity)
                self._pointing.clear()
            free = torch.ones(self._capacity, dtype=torch.bool)
            free[used] = False
            self._free = free.nonzero()[:, 0].tolist()
        taken = self._free[:count]
        del self._free[:count]
        return torch.tensor(taken, dtype=torch.long)
