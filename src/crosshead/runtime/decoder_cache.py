"""A decoder's cache, which shares the prefixes of prompts and holds drafted tokens on trial.

Neither changes a result. The attention kernel sums in one order for a step and in another for a
prompt, so a shared key is always one that a prompt wrote, and a drafted token is a step of its own.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ..decoding.options import Ids
from ..nn import Cache, Packed
from ..nn.cache import NO_SLOT

FEWEST_READ = 3  # tokens; the kernel takes fewer for a step
MOST_PREFIXES = 64


class Prefix(NamedTuple):
    """A prompt that has been read."""

    tokens: NDArray[numpy.int64]
    slots: Tensor


class DecoderCache(Cache):
    """Keeps recent prompts' keys and values, in at most `budget` slots. 0 shares nothing."""

    def __init__(self, budget: int = 0) -> None:
        super().__init__()
        self.budget = budget
        self._prefixes: list[Prefix] = []  # the most recently used last
        self._unfinished: Prefix | None = None  # the part of a prompt that has been read ahead

    @property
    def sequences(self) -> int:
        return len(self._lengths)

    def unread(self, prompt: Ids) -> int:
        """How many of a prompt's tokens the model would have to read now."""
        return len(prompt) - longest_match(numpy.array(prompt), self._prefixes)[0]

    def begin(
        self, counts: Sequence[int], prompts: Sequence[Sequence[int]], ahead: bool = False
    ) -> Packed:
        """`extend`, with a new sequence for each prompt. The layout has only its unread end.

        A prompt may share with another of the same pass, since each layer writes all its keys
        before it reads any. `ahead` says that the last is the first part of a longer one.
        """
        if not (prompts and self.budget):
            return self.extend([*counts, *map(len, prompts)])
        self._trim()
        slots = (torch.empty(len(prompt), dtype=torch.long) for prompt in prompts)
        new = list(map(Prefix, map(numpy.array, prompts), slots))
        matches = [
            longest_match(one.tokens, self._prefixes + new[:at]) for at, one in enumerate(new)
        ]
        self._lengths = self._lengths + [shared for shared, _ in matches]
        self._table = functional.pad(self._table, (0, 0, 0, len(new)), value=NO_SLOT)
        unread = (len(one) - shared for one, (shared, _) in zip(prompts, matches, strict=True))
        layout = self.extend([*counts, *unread])
        for row, own, (shared, donor) in zip(self._table[len(counts) :], new, matches, strict=True):
            if donor:
                row[:shared] = donor.slots[:shared]
            own.slots.copy_(row[: len(own.slots)])
            self._remember(own, donor)
        self._unfinished = new[-1] if ahead else self._unfinished
        return layout

    def _remember(self, new: Prefix, donor: Prefix | None) -> None:
        self._prefixes = [one for one in self._prefixes if one is not donor]
        if donor and common_length(new.tokens, donor.tokens) < len(donor.tokens):
            self._prefixes.append(donor)
        if len(new.tokens) >= FEWEST_READ:
            self._prefixes.append(new)

    def _trim(self) -> None:
        """Forget the least recently used prompts, and the end of one, until the rest fit."""
        self._prefixes = self._prefixes[-MOST_PREFIXES:]
        if sum(len(one.tokens) for one in self._prefixes) <= self.budget:
            return
        held = torch.zeros(self._capacity, dtype=torch.bool)
        held[super()._used_slots()] = True  # what a running sequence has costs nothing more
        kept, room = [], self.budget
        for one in reversed(self._prefixes):
            length = int(((~held[one.slots]).cumsum(0) <= room).sum())
            if one is not self._unfinished and length < len(one.tokens):
                one = Prefix(one.tokens[:length], one.slots[:length])
            room = max(room - int((~held[one.slots]).sum()), 0)
            held[one.slots] = True
            kept += [one] if len(one.tokens) else []
        self._prefixes = kept[::-1]

    def shrink(self) -> None:
        """Drop every sequence, and give back all memory but that of the prompts that are kept."""
        self.select([])
        self._unfinished = None
        self._trim()
        if self._capacity <= self.budget:
            return
        used = self._used_slots()
        self._tensors = {
            owner: (keys[used], values[used]) for owner, (keys, values) in self._tensors.items()
        }
        self._prefixes = [
            one._replace(slots=torch.searchsorted(used, one.slots)) for one in self._prefixes
        ]
        self._capacity, self._free = len(used), []
        self._pointing.clear()

    def _used_slots(self) -> Tensor:
        return torch.cat([super()._used_slots(), *(one.slots for one in self._prefixes)]).unique()

    def token_by_token(self, layout: Packed, split: Collection[int]) -> Packed:
        """The latest layout, with each new token of these sequences as a step of its own."""
        owners, lengths, seen = [], [], list[int]()
        for index, (count, total) in enumerate(zip(layout.lengths, self._lengths, strict=True)):
            steps = count if index in split else 1
            owners += [index] * steps
            lengths += [count // steps] * steps
            seen += range(total - steps + 1, total + 1)
        assert layout.cells
        return Packed(lengths, seen=seen, cells=layout.cells._replace(table=self._table[owners]))

    def shorten(self, lengths: Sequence[int]) -> None:
        """Forget the tokens past these lengths: drafts that were wrong."""
        for row, (old, new) in enumerate(zip(self._lengths, lengths, strict=True)):
            if new < old:
                self._table[row, new:old] = NO_SLOT
        self._lengths = list(lengths)


def unread_ends(prompts: Sequence[Sequence[int]], layout: Packed) -> list[Sequence[int]]:
    """The tokens of each prompt that the layout from `begin` has room for."""
    counts = layout.lengths[len(layout.lengths) - len(prompts) :]
    return [prompt[len(prompt) - count :] for prompt, count in zip(prompts, counts, strict=True)]


def common_length(first: NDArray[numpy.int64], second: NDArray[numpy.int64]) -> int:
    length = min(len(first), len(second))
    differences = numpy.flatnonzero(first[:length] != second[:length])
    return int(differences[0]) if len(differences) else length


def longest_match(
    tokens: NDArray[numpy.int64], prefixes: Sequence[Prefix]
) -> tuple[int, Prefix | None]:
    """How many first tokens need not be read, and the prompt that has them."""
    sharable = tokens[:-FEWEST_READ]
    prompted = (one for one in reversed(prefixes) if len(one.tokens) >= FEWEST_READ)
    matches = ((common_length(sharable, one.tokens), one) for one in prompted)
    length, donor = max(matches, key=lambda match: match[0], default=(0, None))
    return length, donor if length else None
