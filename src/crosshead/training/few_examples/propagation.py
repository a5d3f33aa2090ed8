"""Guesses labels for unlabelled texts, by letting each text's neighbours correct a head's guess."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ...tasks.nearest import nearest

NEIGHBOURS = 6
NEIGHBOURS_SHARE = 0.85  # of a text's scores, in each round
ROUNDS = 15
KEPT = 0.85  # of each class's guesses, the surest


class Neighbours:
    """Links each text with its nearest others, both ways."""

    def __init__(self, features: Tensor) -> None:
        cosines, others = (one[:, 1:] for one in nearest(features, features, NEIGHBOURS + 1))
        own = torch.arange(len(features))[:, None].expand_as(others).flatten()
        rows, columns = torch.cat([own, others.flatten()]), torch.cat([others.flatten(), own])
        weights = (cosines.clamp(min=1e-3) ** 3).flatten().repeat(2)
        order = rows.argsort(stable=True)
        self._columns, self._weights = (
            columns[order],
            (weights / rows.bincount(weights)[rows])[order],
        )
        self._starts = torch.searchsorted(rows[order], torch.arange(len(features)))

    def mean(self, values: Tensor) -> Tensor:
        """For each text, the weighted mean of its neighbours' values."""
        return functional.embedding_bag(
            self._columns, values, self._starts, mode="sum", per_sample_weights=self._weights
        )


def guess_labels(
    neighbours: Neighbours, chances: Tensor, known: Tensor, targets: Tensor, unlabelled: Tensor
) -> tuple[Tensor, Tensor]:
    """The surest of the `unlabelled` rows, and their classes.

    `chances` are a head's for all rows. The rows in `known` keep their `targets`.
    """
    certain, scores = functional.one_hot(targets, chances.shape[1]).float(), chances.clone()
    for _ in range(ROUNDS):
        scores[known] = certain
        scores = torch.lerp(chances, neighbours.mean(scores), NEIGHBOURS_SHARE)
    sureness, classes = scores[unlabelled].max(dim=1)
    order = sureness.argsort(descending=True, stable=True)
    each = order[classes[order].argsort(stable=True)].split(classes.bincount().tolist())
    kept = torch.cat([own[: math.ceil(KEPT * len(own))] for own in each]).sort().values
    return unlabelled[kept], classes[kept]
