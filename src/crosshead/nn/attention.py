"""Attention: every query takes a weighted average of the values that it may see."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import layouts
from .config import Config, LayerSpec
from .hooks import is_differentiated, is_hooked
from .masks import Mask, both
from .packed import Packed
from .positions import RelativePositions, RotaryPositions
from .primitives import Linear, Norm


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


class MultiHeadAttention(nn.Module):
    """Several attentions side by side, each on its own slice of the projected vectors.

    In self-attention, queries, keys and values come from one tensor, so one matrix projects to all
    three. In cross-attention (`cross`) the keys and values come from the encoder's memory. `causal`
    hides later tokens, unless the mask is (batch, queries, keys) and so says what each query sees.
    """

    def __init__(
        self, config: Config, *, cross: bool = False, causal: bool = False, depth: int = 1
    ) -> None:
        super().__init__()
        spec = LayerSpec() if cross else config.layer(depth)
        self.cross, self.causal = cross, causal
        self.head_width = config.head_width or config.width // config.heads
        queries = config.heads * self.head_width
        keys = (spec.key_value_heads or config.heads) * self.head_width
        self.widths = queries, keys, keys
        input_bias, output_bias = spec.attention_bias or (config.bias, config.bias)
        scale = spec.scale or (self.head_width**-0.5 if config.scale_scores else 1.0)
        scale /= depth if config.scale_scores_by_depth else 1

        if cross:
            self.query = Linear(config.width, queries, input_bias)
            self.key_value = Linear(config.width, 2 * keys, input_bias)
        else:
            self.query_key_value = Linear(config.width, queries + 2 * keys, input_bias)
        self.query_norm = Norm(config, self.head_width) if spec.query_key_norm else None
        self.key_norm = Norm(config, self.head_width) if spec.query_key_norm else None
        rotates = config.positions == "rotary" and not cross
        self.rotary = RotaryPositions(self.head_width, spec) if rotates else None
        dot_product = DotProductAttention(scale, config.attention_dropout)
        self.attend = Attend(config.heads, dot_product, causal, spec.window)
        if config.positions.endswith("relative") and not cross:
            self.attend.relative_positions = RelativePositions(config, causal)
        self.output = Linear(queries, config.width, output_bias)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Mask = None) -> Tensor:
        """Each is (..., tokens, width). Gives one vector for each query."""
        earlier = key.shape[-2] - query.shape[-2] if self.causal and query is not key else 0
        query, key, value = (  # project, and split into (..., tokens, heads, head_width)
            x.unflatten(-1, (-1, self.head_width)) for x in self.project(query, key, value)
        )
        if self.query_norm and self.key_norm:
            query, key = self.query_norm(query), self.key_norm(key)
        if self.rotary:
            query, key = self.rotary(query, mask, earlier), self.rotary(key, mask)
        key, value = self.attend.cache(key, value, mask)  # add earlier tokens', if there is a cache
        heads = self.attend(query, key, value, mask)  # `attention`, in each head
        return self.output(heads.flatten(-2))  # join the heads

    def project(self, query: Tensor, key: Tensor, value: Tensor) -> Sequence[Tensor]:
        """Queries, keys and values. One matrix product serves for inputs that are one tensor."""
        if self.cross:
            return self.query(query), *parts(self.key_value, self.widths[1:], key, value)
        return parts(self.query_key_value, self.widths, query, key, value)


def parts(stacked: nn.Module, widths: Sequence[int], *inputs: Tensor) -> Sequence[Tensor]:
    if all(x is inputs[0] for x in inputs):
        return stacked(inputs[0]).split(widths, dim=-1)
    return [stacked(x).split(widths, dim=-1)[part] for part, x in enumerate(inputs)]


class Attend(nn.Module):
    """`attention` in each head, on (..., tokens, heads, head_width). The kernels replace this."""

    def __init__(
        self, heads: int, dot_product: nn.Module, causal: bool = False, window: int | None = None
    ) -> None:
        super().__init__()
        self.heads, self.causal, self.window = heads, causal, window
        self.dot_product: Any = dot_product
        self.relative_positions: RelativePositions | None = None

    def is_standard(self) -> bool:
        """Whether nobody has hooked or replaced `dot_product`, so that it need not be called."""
        return "fusable" in vars(type(self.dot_product)) and not is_hooked(self.dot_product)

    def cache(self, key: Tensor, value: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
        """These keys and values, with the earlier ones if the mask has a cache."""
        return layouts.cached(self, key, value, mask, self.window)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Mask) -> Tensor:
        inputs, standard = (query, key, value), self.is_standard()
        if isinstance(mask, Packed):
            attend = partial(self._block, standard)
            return layouts.packed(attend, inputs, mask, self.causal, self.window)
        attend = partial(self._block, standard and not is_differentiated(*inputs))
        return layouts.padded(attend, inputs, mask, self.causal, self.window if standard else None)

    def _block(
        self,
        fused: bool,
        query: Tensor,  # (batch, queries, heads, head_width)
        key: Tensor,
        value: Tensor,
        mask: Tensor | None,  # (batch or 1, queries or 1, keys)
        causal: bool,
        positions: Tensor,  # (batch or 1, queries): where each query stands among the keys
    ) -> Tensor:
        query, key, value = (x.transpose(1, 2) for x in (query, key, value))
        places, bias, own = torch.arange(key.shape[2], device=key.device), None, self.dot_product
        positions = positions[..., None].to(key.device)
        if causal:
            mask = both(mask, places <= positions)
        if window := self.window:
            mask = both(mask, (places > positions - window) & (places < positions + window))
        if self.relative_positions is not None:
            bias = self.relative_positions(places - positions).permute(0, 3, 1, 2)
        mask = mask if mask is None else mask[:, None]  # all heads share it
        if (group := query.shape[1] // key.shape[1]) > 1:  # query heads that share keys and values
            key, value = (x.repeat_interleave(group, dim=1) for x in (key, value))
        if not fused:
            return own(query, key, value, mask, bias)[0].transpose(1, 2)
        # The same sums as `attention`, but PyTorch never forms the weights.
        if bias is not None:
            mask = (bias if mask is None else bias.masked_fill(~mask, -torch.inf)).to(query.dtype)
        return functional.scaled_dot_product_attention(
            query, key, value, mask, own.dropout * own.training, scale=own.scale
        ).transpose(1, 2)


class DotProductAttention(nn.Module):
    """`attention` as a module: the place to hook, or to put an attention of your own."""

    fusable = True  # until someone hooks or subclasses it, a fused kernel may run in its place

    def __init__(self, scale: float | None = None, dropout: float = 0.0) -> None:
        super().__init__()
        self.scale, self.dropout = scale, dropout

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        dropout = self.dropout if self.training else 0.0
        return attention(query, key, value, mask, scale=self.scale, bias=bias, dropout=dropout)
