"""Attention is blind to order. Besides a learned table, there are three ways to tell it."""

import math

import torch
from torch import Tensor, nn

from .config import Config, LayerSpec
from .masks import Mask
from .packed import Packed
from .primitives import Embedding


def sinusoids(positions: int, width: int, inclusive: bool = False) -> Tensor:
    """The paper's fixed table, (positions, width), with all sines first and then all cosines.

    The waves slow down by a factor of nearly 10,000 or, if `inclusive`, of exactly that.
    """
    places = torch.arange(positions, dtype=torch.float64, device="cpu")[:, None]
    pairs = torch.arange(0, width, 2, dtype=torch.float64, device="cpu")
    angles = places / 10_000 ** (pairs / (width - 2 * inclusive))
    return torch.cat([angles.sin(), angles[:, : width // 2].cos()], dim=-1).float()


class SinusoidalPositions(nn.Module):
    """Adds a fixed vector to each token, made of waves of many lengths."""

    weight: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        inclusive = config.positions == "sinusoidal_inclusive"
        offset = config.position_offset * inclusive
        table = sinusoids(offset + config.max_positions, config.width, inclusive)
        table[:offset] = 0  # for a token that takes up no position
        self.register_buffer("weight", table, persistent=not inclusive)

    def forward(self, positions: Tensor) -> Tensor:
        return self.weight[positions]


class RotaryPositions(nn.Module):
    """Turns each pair of a head's numbers by an angle that grows with the token's position.

    A query's product with a key then depends only on how far apart they are. `rotary_scaling` is
    (factor, shortest, longest), and stretches the context: wavelengths above `longest` grow by the
    factor, those below `shortest` stay, and those between are blended.
    """

    def __init__(self, head_width: int, spec: LayerSpec) -> None:
        super().__init__()
        if head_width % 2:
            raise ValueError(f"rotary positions need an even head_width, not {head_width}")
        pairs = torch.arange(0, head_width, 2, dtype=torch.float32, device="cpu")
        speeds = 1 / spec.rotary_base ** (pairs / head_width)  # radians for each position
        if spec.rotary_scaling:
            factor, shortest, longest = spec.rotary_scaling
            kept = torch.zeros_like(speeds)
            if longest > shortest:
                kept = (speeds / math.tau - 1 / longest) / (1 / shortest - 1 / longest)
            speeds = torch.lerp(speeds / factor, speeds, kept.clamp(0, 1))
        self.speeds = speeds  # not a buffer, which would be rounded with the model to bfloat16

    def forward(self, x: Tensor, mask: Mask, start: int = 0) -> Tensor:
        """`x` is (..., tokens, heads, head_width). The two halves of a head make the pairs."""
        if isinstance(mask, Packed):
            positions, speeds = (mask.moved(one, x.device) for one in (mask.positions, self.speeds))
        else:
            positions, speeds = torch.arange(x.shape[-3]) + start, self.speeds
        angles = (positions[:, None, None] * speeds).to(x.device)
        cos, sin, (first, second) = angles.cos(), angles.sin(), x.chunk(2, dim=-1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1).to(
            x.dtype
        )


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
