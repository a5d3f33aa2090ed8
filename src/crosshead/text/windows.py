"""Overlapping windows over a text that is longer than a model can read at once."""

import math
from itertools import pairwise
from typing import NamedTuple


class Window(NamedTuple):
    read: range  # the tokens that the model sees
    owned: range  # those that it sees better than any other window does; each token has one owner


def windows(count: int, size: int, overlap: int | None = None) -> list[Window]:
    """Cover `count` tokens with the fewest windows of at most `size`, all of about one length."""
    if count <= size:
        return [Window(range(count), range(count))]
    overlap = size // 4 if overlap is None else min(overlap, size // 2)
    number = math.ceil((count - overlap) / (size - overlap))
    starts = [index * (count - overlap) // number for index in range(number + 1)]
    borders = [0, *(start + overlap // 2 for start in starts[1:-1]), count]
    return [
        Window(range(start, following + overlap), range(*owned))
        for (start, following), owned in zip(pairwise(starts), pairwise(borders), strict=True)
    ]
