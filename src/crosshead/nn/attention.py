"""Attention: every query takes a weighted average of the values that it may see."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .config import Config
from .masks import Mask, check_mask
from .packed import Packed
from .positions import RelativePositions
from .primitives import Linear


def attention(
    query: Tensor,  # (..., queries, head_width)
    key: Tensor,  # (..., keys, head_width)
    value: Tensor,  # (..., keys, head_width)
    mask: Tensor | None = None,  # broadcasts to (..., queries, keys); True or 1: may attend
    *,
    scale: float | None = None,
    bias: Tensor | None = None,
    dropout: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """softmax(Q Kᵀ / √d) V, and the weights. A query that may see nothing gives zeros."""
    scores = query @ key.transpose(-2, -1) * (query.shape[-1] ** -0.5 if scale is None else scale)
    if bias is not None:
        scores = scores + bias
    if mask is None:
        weights = scores.softmax(dim=-1)
    else:
        # The lowest number stands in for minus infinity, which would make an empty row NaN.
        hidden = mask == 0
        scores = scores.masked_fill(hidden, torch.finfo(scores.dtype).min)
        weights = scores.softmax(dim=-1).masked_fill(hidden, 0.0)
    return functional.dropout(weights, dropout, training=dropout > 0) @ value, weights


class DotProductAttention(nn.Module):
    """`attention` as a module: the place to hook, or to put an attention of your own.

    Whatever the layout, it is given plain tensors of (batch, heads, tokens, head_width).
    """

    def __init__(self, scale: float | None = None, dropout: float = 0.0) -> None:
        super().__init__()
        self.scale = scale
        self.dropout = dropout

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        dropout = self.dropout if self.training else 0.0
        return attention(query, key, value, mask, scale=self.scale, bias=bias, dropout=dropout)


class Attend(nn.Module):
    """Cuts the vectors into heads, lets each head attend, and joins the results."""

    def __init__(self, heads: int, dot_product: nn.Module) -> None:
        super().__init__()
        self.heads = heads
        self.dot_product = dot_product
        self.relative_positions: RelativePositions | None = None

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Mask) -> Tensor:
        if not isinstance(mask, Packed):
            check_mask(mask, len(query), query.shape[1], key.shape[1])
            return self._padded(query, key, value, mask, torch.arange(query.shape[1])[None])
        key, value = mask.update_cache(self, key, value)
        output = torch.zeros_like(query)
        for queries, keys, real, positions, visible in mask.blocks:
            visible = visible.to(query.device)
            padded = self._padded(query[queries], key[keys], value[keys], visible, positions)
            output[queries[real]] = padded[real]
        return output

    def _padded(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, positions: Tensor
    ) -> Tensor:
        query, key, value = (
            x.unflatten(-1, (self.heads, -1)).transpose(1, 2)  # (batch, heads, tokens, head_width)
            for x in (query, key, value)
        )
        if mask is not None:  # all heads share it: (batch, 1, queries or 1, keys)
            mask = mask[:, None, None] if mask.dim() == 2 else mask[:, None]
        bias = None
        if self.relative_positions is not None:
            distances = torch.arange(key.shape[2]) - positions[..., None]
            bias = self.relative_positions(distances.to(query.device)).permute(0, 3, 1, 2)
        output: Tensor = self.dot_product(query, key, value, mask, bias)[0]
        return output.transpose(1, 2).flatten(2)  # (batch, queries, heads * head_width)


class MultiHeadAttention(nn.Module):
    """Projects to queries, keys and values, attends in several heads, and projects back.

    In self-attention all three come from one tensor, so their projections are stacked into one.
    In cross-attention (`cross`) the keys and values come from the encoder's memory.
    """

    def __init__(
        self, config: Config, *, cross: bool = False, causal: bool = False, depth: int = 1
    ) -> None:
        super().__init__()
        head_width = config.head_width or config.width // config.heads
        inner = config.heads * head_width
        scale = head_width**-0.5 if config.scale_scores else 1.0
        if config.scale_scores_by_depth:
            scale /= depth

        self.cross, self.causal = cross, causal
        if cross:
            self.query = Linear(config.width, inner, config.bias)
            self.key_value = Linear(config.width, 2 * inner, config.bias)
        else:
            self.query_key_value = Linear(config.width, 3 * inner, config.bias)
        self.attend = Attend(config.heads, DotProductAttention(scale, config.attention_dropout))
        if config.positions == "relative" and not cross:
            self.attend.relative_positions = RelativePositions(config, causal)
        self.output = Linear(inner, config.width, config.bias)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Mask = None) -> Tensor:
        if self.cross:
            query, (key, value) = self.query(query), project(self.key_value, key, value)
        else:
            query, key, value = project(self.query_key_value, query, key, value)
        return self.output(self.attend(query, key, value, mask))


def project(stacked: nn.Module, *inputs: Tensor) -> Sequence[Tensor]:
    """Give each input its own part of a stacked projection. Usually they are all one tensor."""
    if all(x is inputs[0] for x in inputs):
        return stacked(inputs[0]).chunk(len(inputs), dim=-1)
    return [stacked(x).chunk(len(inputs), dim=-1)[part] for part, x in enumerate(inputs)]
