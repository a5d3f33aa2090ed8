"""Finds the vectors that are nearest to others, by cosine."""

import torch
from torch import Tensor
from torch.nn import functional

MOST_COSINES = 2**24  # that are held at once


def nearest(queries: Tensor, keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The cosines and indices of each query's nearest keys, nearest first."""
    queries, keys = functional.normalize(queries), functional.normalize(keys)
    blocks = queries.split(max(MOST_COSINES // len(keys), 1))
    found = [(block @ keys.T).topk(min(count, len(keys))) for block in blocks]
    return torch.cat([one.values for one in found]), torch.cat([one.indices for one in found])
