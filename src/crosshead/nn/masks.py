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


def decoder_mask(mask: Mask, size: int, device: torch.device) -> Mask:
    """Hide the future, unless the mask already says what each query sees."""
    if mask is None:
        return causal_mask(size, device)
    if isinstance(mask, Packed):
        return mask if mask.causal else replace(mask, causal=True)
    return mask[:, None] * causal_mask(size, device) if mask.dim() == 2 else mask


def real_tokens(ids: Tensor, mask: Mask) -> Tensor:
    """Which of `ids` are not padding: those that someone may see."""
    if not isinstance(mask, Tensor):
        return torch.ones_like(ids, dtype=torch.bool)
    return (mask.bool().any(dim=1) if mask.dim() == 3 else mask.bool()).expand_as(ids)


def positions_of(ids: Tensor, mask: Mask) -> Tensor:
    """Each token's place in its own sequence. Padding on the left does not count."""
    if isinstance(mask, Packed):
        return mask.positions.to(ids.device)
    begun = real_tokens(ids, mask).cumsum(dim=-1) > 0
    return (begun.cumsum(dim=-1) - 1).clamp(min=0)


def check_layout(ids: Tensor, mask: Mask) -> None:
    """Refuse shapes that would broadcast into something that the caller did not mean."""
    if isinstance(mask, Packed):
        if ids.shape != (sum(mask.lengths),):
            raise ValueError(f"packed ids must be ({sum(mask.lengths)},), not {tuple(ids.shape)}")
        return
    if ids.dim() != 2:
        raise ValueError(f"ids must be (batch, tokens), not {tuple(ids.shape)}")
    check_mask(mask, len(ids), ids.shape[1], ids.shape[1])


def check_mask(mask: Tensor | None, batch: int, queries: int, keys: int) -> None:
    if mask is None:
        return
    middle = mask.shape[1:-1] in ((), (1,), (queries,))
    if mask.dim() < 2 or len(mask) not in (1, batch) or not middle or mask.shape[-1] != keys:
        raise ValueError(
            f"a mask for ids of {(batch, queries)} must be (batch, keys) or (batch or 1, "
            f"queries or 1, keys), with {keys} keys, not {tuple(mask.shape)}"
        )
    if mask.is_floating_point() and (mask < 0).any():
        raise ValueError(
            "a mask holds 1 for may attend and 0 for may not; it is not added to scores"
        )
