"""Runs attention on each layout of tokens: padded or packed, with or without a cache or a window.

This is bookkeeping. Every path ends in `attention`, or in PyTorch's fused equivalent of it.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks

from .checks import check_mask
from .masks import Mask
from .packed import LOCAL_QUERIES, Packed
from .positions import RelativePositions


class Attend(nn.Module):
    """Takes and gives (..., tokens, heads, head_width). The kernels replace this module.

    Whatever the layout, `dot_product` gets plain (batch, heads, tokens, head_width) tensors.
    """

    def __init__(
        self, heads: int, dot_product: nn.Module, causal: bool = False, window: int | None = None
    ) -> None:
        super().__init__()
        self.heads, self.causal, self.window = heads, causal, window
        self.dot_product = dot_product
        self.relative_positions: RelativePositions | None = None

    def is_standard(self) -> bool:
        """Whether nobody has hooked or replaced `dot_product`, so that it need not be called."""
        return "fusable" in vars(type(self.dot_product)) and not is_hooked(self.dot_product)

    def cache(self, key: Tensor, value: Tensor, mask: Mask) -> tuple[Tensor, Tensor]:
        """Add new keys and values to the mask's cache, if it has one, and return all of them."""
        if not isinstance(mask, Packed) or (slots := mask.within(self.window).cells) is None:
            return key, value
        keys, values = slots.store.tensors(self, like=key)
        keys[slots.fresh], values[slots.fresh] = key.to(keys), value.to(values)
        return keys.to(key), values.to(value)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Mask) -> Tensor:
        if not isinstance(mask, Packed):
            return self._padded(query, key, value, mask)
        output, causal = torch.zeros_like(query), self.causal or mask.causal
        for block in mask.within(self.window).blocks(self.window):
            rows = query[block.queries], key[block.keys], value[block.keys]
            visible = block.real_keys[:, None].to(query.device)
            padded = self._attend(*rows, visible, causal, block.positions)
            output[block.queries[block.real]] = padded[block.real]
        return output

    def _padded(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
        queries, keys = query.shape[1], key.shape[1]
        check_mask(mask, len(query), queries, keys)
        causal = self.causal and (mask is None or mask.dim() == 2)
        mask = mask if mask is None else (mask[:, None] if mask.dim() == 2 else mask) != 0
        # With fewer queries than keys, a causal attention takes the queries to be the last tokens.
        positions = torch.arange(queries)[None] + (keys - queries) * causal
        if not self.window or queries != keys or not self.is_standard():
            return self._attend(query, key, value, mask, causal, positions)
        outputs = []
        for start in range(0, queries, LOCAL_QUERIES):  # so that time grows with the window
            own = slice(start, start + LOCAL_QUERIES)
            near = slice(max(start - self.window, 0), own.stop + self.window)
            part = mask if mask is None else mask.expand(-1, queries, -1)[:, own, near]
            rows = query[:, own], key[:, near], value[:, near]
            outputs.append(self._attend(*rows, part, causal, positions[:, own] - near.start))
        return torch.cat(outputs, dim=1)

    def _attend(
        self,
        query: Tensor,  # (batch, queries, heads, head_width)
        key: Tensor,
        value: Tensor,
        mask: Tensor | None,  # (batch or 1, queries or 1, keys)
        causal: bool,
        positions: Tensor,  # (batch or 1, queries): where each query stands among the keys
    ) -> Tensor:
        query, key, value = (x.transpose(1, 2) for x in (query, key, value))
        places, positions = torch.arange(key.shape[2]), positions[..., None]
        places, positions, bias = places.to(query.device), positions.to(query.device), None
        if causal:
            mask = both(mask, places <= positions)
        if self.window:
            mask = both(
                mask, (places > positions - self.window) & (places < positions + self.window)
            )
        if self.relative_positions is not None:
            bias = self.relative_positions(places - positions).permute(0, 3, 1, 2)
        mask = mask if mask is None else mask[:, None]  # all heads share it
        group = query.shape[1] // key.shape[1]  # query heads for each key/value head
        if group > 1:
            key, value = (x.repeat_interleave(group, dim=1) for x in (key, value))
        if not self.is_standard():
            return self.dot_product(query, key, value, mask, bias)[0].transpose(1, 2)
        # Nobody has asked for the weights, so PyTorch need not form them.
        if bias is not None:
            mask = (bias if mask is None else bias.masked_fill(~mask, -torch.inf)).to(query.dtype)
        own: Any = self.dot_product
        dropout = own.dropout if own.training else 0.0
        return functional.scaled_dot_product_attention(
            query, key, value, mask, dropout, scale=own.scale
        ).transpose(1, 2)


def both(mask: Tensor | None, other: Tensor) -> Tensor:
    return other if mask is None else mask & other


def all_are_hooked() -> bool:
    return bool(_global_forward_hooks or _global_forward_pre_hooks)


def is_hooked(module: nn.Module) -> bool:
    """Whether calling a module does anything but run its class's `forward`."""
    own = module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module)
    return bool(own or module._backward_hooks or module._backward_pre_hooks) or all_are_hooked()
