"""Attention is blind to order. Besides a learned table, there are two ways to tell it."""

import math

import torch
from torch import Tensor, nn

from .config import Config
from .primitives import Embedding


def sinusoids(positions: int, width: int) -> Tensor:
    """The paper's fixed table, (positions, width), with all sines first and then all cosines."""
    places = torch.arange(positions, dtype=torch.float64, device="cpu")[:, None]
    pairs = torch.arange(0, width, 2, dtype=torch.float64, device="cpu")
    angles = places / 10_000 ** (pairs / width)
    return torch.cat([angles.sin(), angles[:, : width // 2].cos()], dim=-1).float()


class SinusoidalPositions(nn.Module):
    """Adds a fixed vector to each token, made of waves of many lengths."""

    weight: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.register_buffer("weight", sinusoids(config.max_positions, config.width))

    def forward(self, positions: Tensor) -> Tensor:
        return self.weight[positions]


class RelativePositions(Embedding):
    """Adds a learned number to each attention score, by head and by how far away the key is."""

    def __init__(self, config: Config, causal: bool) -> None:
        super().__init__(config.relative_buckets, config.heads)
        self.reach = config.relative_reach
        self.causal = causal

    def forward(self, distances: Tensor) -> Tensor:
        """Key position minus query position, (...), to a bias for each head, (..., heads)."""
        buckets = self.num_embeddings
        if self.causal:  # the future is hidden, so every bucket serves the past
            side, distances = torch.zeros_like(distances), (-distances).clamp(min=0)
        else:
            buckets //= 2
            side, distances = (distances > 0) * buckets, distances.abs()
        # Near keys get a bucket each; further off, the buckets widen logarithmically.
        near = buckets // 2
        fraction = (distances.clamp(min=near).float() / near).log() / math.log(self.reach / near)
        far = (near + (fraction * (buckets - near)).long()).clamp(max=buckets - 1)
        return super().forward(side + torch.where(distances < near, distances, far))
