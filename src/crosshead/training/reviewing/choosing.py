"""Chooses the unlabelled rows whose labels would teach a classifier most."""

import torch
from torch import Tensor
from torch.nn import functional


def most_useful(doubts: Tensor, features: Tensor, count: int) -> list[int]:
    """Rows that the model is in doubt about, each unlike those chosen before it."""
    directions, apart = functional.normalize(features), torch.ones(len(features))
    chosen: list[int] = []
    for _ in range(min(count, len(features))):
        worth = (doubts + 1e-6) * apart.clamp(min=0).sqrt()
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
        apart = torch.minimum(apart, 1 - directions @ directions[chosen[-1]])
    return chosen
