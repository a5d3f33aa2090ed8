"""Hard negatives at no cost: passages that are alike go into one batch."""

from collections.abc import Sequence
from typing import Any

import numpy
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...tasks.nearest import nearest

CANDIDATES, CLUSTER = 20, 6  # passages near each one, and how many follow one another


def nearest_passages(numbers: Tensor, vectors: Tensor) -> Tensor:
    """A row for each passage: its number, and then those of the nearest."""
    return torch.cat(
        [numbers[:, None], numbers[nearest(vectors, vectors, CANDIDATES + 1)[1]]], dim=1
    )


def clustered(
    passages: Sequence[int],
    together: int,
    neighbours: Tensor | None,
    random: numpy.random.Generator,
) -> NDArray[Any]:
    """An order for rows that have these passages. Up to `together` rows of a passage stay together,
    and those of its `nearest_passages` follow them."""
    rows: dict[int, list[int]] = {}
    for row, passage in enumerate(passages):
        rows.setdefault(passage, []).append(row)
    groups = {
        passage: [own[start : start + together] for start in range(0, len(own), together)]
        for passage, own in rows.items()
    }
    near = {} if neighbours is None else {first: rest for first, *rest in neighbours.tolist()}
    order: list[int] = []
    for passage in random.permutation([one for one, own in groups.items() for _ in own]).tolist():
        if groups[passage]:
            others = [one for one in near.get(passage, ()) if one != passage and groups.get(one)]
            for one in (passage, *others[: CLUSTER - 1]):
                order += groups[one].pop(random.integers(len(groups[one])))
    return numpy.array(order)
