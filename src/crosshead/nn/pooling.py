"""From one vector per token to one per sequence."""

from typing import Literal

import torch
from torch import Tensor

from .masks import Mask, real_tokens
from .packed import Packed

Pooling = Literal["first", "last", "mean"]


def pool(hidden: Tensor, ids: Tensor, mask: Mask, pooling: Pooling) -> Tensor:
    """The first real token's vector, the last one's, or the mean of all: (batch, width)."""
    if isinstance(mask, Packed):
        lengths = torch.tensor(mask.lengths)
        if pooling == "mean":
            sums = hidden.new_zeros(len(lengths), hidden.shape[-1])
            sums = sums.index_add(0, mask.owners.to(hidden.device), hidden)
            return sums / lengths.clamp(min=1)[:, None].to(hidden)
        return hidden[packed_rows(mask, pooling)]
    real = real_tokens(ids, mask)
    if pooling == "mean":
        return (hidden * real[..., None]).sum(dim=1) / real.sum(dim=1, keepdim=True).clamp(min=1)
    # argmax picks the first of equals: the first real token, or the one that completes the count.
    chosen = (real.long() if pooling == "first" else real.cumsum(dim=1)).argmax(dim=1)
    return hidden[torch.arange(len(hidden)), chosen]


def packed_rows(layout: Packed, pooling: Pooling) -> Tensor:
    """The row of each sequence's first or last token."""
    if 0 in layout.lengths:
        raise ValueError(f"an empty packed sequence has no {pooling} token")
    return layout.starts if pooling == "first" else layout.starts + torch.tensor(layout.lengths) - 1
