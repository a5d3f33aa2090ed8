"""Sequences laid end to end: the layout that wastes no work on padding."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

LOCAL_QUERIES = 256  # that attend together under a window


class Store(Protocol):
    def tensors(self, owner: object, like: Tensor) -> tuple[Tensor, Tensor]: ...
    def within(self, window: int, fresh: Tensor) -> "Packed": ...


class Slots(NamedTuple):
    """Where a cache holds each sequence's keys and values."""

    store: Store
    table: Tensor  # (sequences, longest): the slot of every key, old and new
    fresh: Tensor  # (new keys,): the slots that this call fills


class Block(NamedTuple):
    """Some sequences of similar length, as a padded batch."""

    queries: Tensor  # (batch, queries): the rows to gather
    keys: Tensor  # (batch, keys)
    real: Tensor  # (real queries,): their places among all of those, which include padding
    real_keys: Tensor  # (batch, keys): False for padding
    positions: Tensor  # (batch, queries): where each query stands among these keys


@dataclass(frozen=True, eq=False)
class Packed:
    """Stands in for a mask when ids are `(tokens,)`: `Packed([3, 5])` is two sequences.

    A token sees only its own sequence. The other fields are set by the decoder and the cache.
    """

    lengths: Sequence[int]
    _: KW_ONLY
    causal: bool = False
    seen: Sequence[int] | None = None  # keys per sequence, where they are not just its own tokens
    cells: Slots | None = None  # the cache's slots

    @property
    def key_lengths(self) -> Sequence[int]:
        return self.lengths if self.seen is None else self.seen

    @cached_property
    def starts(self) -> Tensor:
        """(sequences,): the row at which each sequence begins."""
        return torch.tensor([0, *accumulate(self.lengths)][:-1], dtype=torch.long)

    @cached_property
    def owners(self) -> Tensor:
        """(tokens,): the sequence that each row belongs to."""
        return torch.repeat_interleave(torch.tensor(self.lengths, dtype=torch.long))

    @cached_property
    def positions(self) -> Tensor:
        """(tokens,): places within the sequence, after any tokens that are already cached."""
        spans = zip(self.lengths, self.key_lengths, strict=True)
        places = [place for new, total in spans for place in range(total - new, total)]
        return torch.tensor(places, dtype=torch.long)

    def moved(self, tensor: Tensor, device: torch.device) -> Tensor:
        """A tensor that does not change, on a device. Each copy makes a GPU wait, so it is kept."""
        if (tensor, device) not in self._moved:
            self._moved[tensor, device] = tensor.to(device)
        return self._moved[tensor, device]

    @cached_property
    def _moved(self) -> dict[tuple[Tensor, torch.device], Tensor]:
        return {}

    def seen_by(self, target: "Packed") -> "Packed":
        """The layout for cross-attention: each target sequence sees its own source."""
        if len(target.lengths) != len(self.lengths):
            raise ValueError(f"{len(self.lengths)} sources, but {len(target.lengths)} targets")
        return replace(self, lengths=target.lengths, seen=self.key_lengths, causal=False)

    def within(self, window: int | None) -> "Packed":
        """The layout for a layer with a window, whose cache holds only the latest keys."""
        return self.cells.store.within(window, self.cells.fresh) if window and self.cells else self

    def blocks(self, window: int | None) -> list[Block]:
        """The sequences in groups within which the longest is at most twice the shortest.

        Under a window a long sequence goes in pieces, each with only the keys near it.
        """
        if window not in self._blocks:
            groups: dict[tuple[int, int], list[tuple[int, ...]]] = {}
            for index, (queries, keys) in enumerate(
                zip(self.lengths, self.key_lengths, strict=True)
            ):
                size, reach = (
                    (LOCAL_QUERIES, window) if window else (max(queries, 1), keys + queries)
                )
                for start in range(0, queries if keys else 0, size):
                    count, position = min(size, queries - start), keys - queries + start
                    first, end = max(position - reach, 0), min(position + count + reach, keys)
                    group = groups.setdefault((count.bit_length(), (end - first).bit_length()), [])
                    group.append((index, start, count, first, end - first, position - first))
            self._blocks[window] = [self._block(torch.tensor(own)) for own in groups.values()]
        return self._blocks[window]

    @cached_property
    def _blocks(self) -> dict[int | None, list[Block]]:
        return {}

    def _block(self, pieces: Tensor) -> Block:
        members, start, queries, first, keys, position = pieces.T[..., None]
        query_steps, key_steps = torch.arange(int(queries.max())), torch.arange(int(keys.max()))
        # Padding repeats a piece's last row, so nothing of another sequence is ever read.
        query_rows = self.starts[members] + start + query_steps.minimum(queries - 1)
        key_places = first + key_steps.minimum(keys - 1)
        if self.cells is None:
            all_keys = torch.tensor(self.key_lengths)
            key_rows = (all_keys.cumsum(0) - all_keys)[members] + key_places
        else:
            key_rows = self.cells.table[members, key_places]
        real = (query_steps < queries).flatten().nonzero()[:, 0], key_steps < keys
        return Block(query_rows, key_rows, *real, position + query_steps)
