"""Masks say who may see whom. True or 1 means "may attend".

A mask is one of:

    None                      everyone sees everyone
    (batch, keys)             which tokens are real and which are padding
    (batch, queries, keys)    the general case; batch or queries may be 1
    a Packed layout           sequences laid end to end, with no padding at all
"""

from dataclasses import replace

import torch
from torch import Tensor

from .packed import Packed

Mask = Tensor | Packed | None


def causal_mask(size: int, device: torch.device | str | None = None) -> Tensor:
    """The lower triangle, (1, size, size): each position sees itself and those before it."""
    return torch.ones(1, size, size, dtype=torch.bool, device=device).tril()


def both(mask: Tensor | None, other: Tensor) -> Tensor:
    """What both masks allow."""
    return other if mask is None else mask & other


def decoder_mask(mask: Mask, size: int, device: torch.device, local: bool = False) -> Mask:
    """Hide the future, unless the mask already says what each query sees.

    A `local` attention hides it a window at a time, which spares the square of the length.
    """
    if isinstance(mask, Packed):
        return mask if mask.causal else replace(mask, causal=True)
    if mask is not None and mask.dim() != 2:
        return mask.expand(-1, size, -1) if mask.dim() == 3 and mask.shape[1] == 1 else mask
    if local:
        return mask
    return causal_mask(size, device) if mask is None else mask[:, None] * causal_mask(size, device)


def real_tokens(ids: Tensor, mask: Mask) -> Tensor:
    """Which of `ids` are not padding: those that someone may see."""
    if not isinstance(mask, Tensor):
        return torch.ones_like(ids, dtype=torch.bool)
    return (mask.bool().any(dim=1) if mask.dim() == 3 else mask.bool()).expand_as(ids)


def positions_of(ids: Tensor, mask: Mask) -> Tensor:
    """Each token's place in its own sequence. Padding on the left does not count."""
    if isinstance(mask, Packed):
        return mask.moved(mask.positions, ids.device)
    begun = real_tokens(ids, mask).cumsum(dim=-1) > 0
    return (begun.cumsum(dim=-1) - 1).clamp(min=0)
