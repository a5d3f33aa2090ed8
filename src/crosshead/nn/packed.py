"""Sequences laid end to end: the layout that wastes no work on padding."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Protocol

import torch
from torch import Tensor


class Store(Protocol):
    def tensors(self, owner: object, like: Tensor) -> tuple[Tensor, Tensor]: ...


class Slots(NamedTuple):
    """Where a cache holds each sequence's keys and values."""

    store: Store
    table: Tensor  # (sequences, longest): the slot of every key, old and new
    fresh: Tensor  # (new keys,): the slots that this call fills


class Block(NamedTuple):
    """Some sequences of similar length, as a padded batch."""

    queries: Tensor  # (batch, queries): the rows to gather
    keys: Tensor  # (batch, keys)
    real: Tensor  # (batch, queries): False for padding
    positions: Tensor  # (batch, queries)
    mask: Tensor  # (batch, queries or 1, keys)


@dataclass(frozen=True, eq=False)
class Packed:
    """Stands in for a mask when ids are `(tokens,)`: `Packed([3, 5])` is two sequences.

    A token sees only its own sequence. The other fields are set by the decoder and the cache.
    """

    lengths: Sequence[int]
    _: KW_ONLY
    causal: bool = False
    seen: Sequence[int] | None = None  # keys per sequence, where they are not just its own tokens
    cells: Slots | None = None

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

    def seen_by(self, target: "Packed") -> "Packed":
        """The layout for cross-attention: each target sequence sees its own source."""
        if len(target.lengths) != len(self.lengths):
            raise ValueError(f"{len(self.lengths)} sources, but {len(target.lengths)} targets")
        return replace(self, lengths=target.lengths, seen=self.key_lengths, causal=False)

    def update_cache(self, owner: object, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Add new keys and values to the cache, if there is one, and return all that there are."""
        if self.cells is None:
            return key, value
        keys, values = self.cells.store.tensors(owner, like=key)
        keys[self.cells.fresh], values[self.cells.fresh] = key.to(keys), value.to(values)
        return keys.to(key), values.to(value)

    @cached_property
    def blocks(self) -> list[Block]:
        """The sequences in groups within which the longest is at most twice the shortest."""
        groups: dict[tuple[int, int], list[int]] = {}
        for index, (queries, keys) in enumerate(zip(self.lengths, self.key_lengths, strict=True)):
            if queries and keys:
                groups.setdefault((queries.bit_length(), keys.bit_length()), []).append(index)
        return [self._block(torch.tensor(members)) for members in groups.values()]

    def _block(self, members: Tensor) -> Block:
        all_keys = torch.tensor(self.key_lengths)
        queries, keys = torch.tensor(self.lengths)[members, None], all_keys[members, None]
        query_steps, key_steps = torch.arange(int(queries.max())), torch.arange(int(keys.max()))
        # Padding repeats a sequence's last row, so nothing of another sequence is ever read.
        query_rows = self.starts[members, None] + query_steps.minimum(queries - 1)
        key_places = key_steps.minimum(keys - 1)
        if self.cells is None:
            key_rows = (all_keys.cumsum(0) - all_keys)[members, None] + key_places
        else:
            key_rows = self.cells.table[members[:, None], key_places]
        positions = keys - queries + query_steps
        mask = (key_steps < keys)[:, None]
        if self.causal:
            mask = mask & (key_steps <= positions[..., None])
        return Block(query_rows, key_rows, query_steps < queries, positions, mask)
