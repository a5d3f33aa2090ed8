"""Cuts each layout of tokens into the padded blocks that attention takes, and keeps the cache.

This is bookkeeping, with none of the arithmetic. A plain padded batch is one block, as it stands.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from .checks import check_mask
from .masks import Mask
from .packed import LOCAL_QUERIES, Packed

# Query, key, value, mask, whether it is causal, and where each query stands among the keys.
Block = Callable[[Tensor, Tensor, Tensor, Tensor | None, bool, Tensor], Tensor]


def cached(
    owner: object, key: Tensor, value: Tensor, mask: Mask, window: int | None
) -> tuple[Tensor, Tensor]:
    """Add new keys and values to the mask's cache, if it has one, and return all of them."""
    if not isinstance(mask, Packed) or (slots := mask.within(window).cells) is None:
        return key, value
    keys, values = slots.store.tensors(owner, like=key)
    fresh = mask.moved(slots.fresh, keys.device)
    keys[fresh], values[fresh] = key.to(keys), value.to(values)
    return keys.to(key), values.to(value)


def packed(
    attend: Block, inputs: tuple[Tensor, ...], mask: Packed, causal: bool, window: int | None
) -> Tensor:
    """Attend to sequences that lie end to end, with those of a like length padded together."""
    query, key, value = inputs
    output = torch.zeros_like(query)
    for block in mask.within(window).blocks(window):
        queries, keys, real, real_keys, positions = (mask.moved(x, query.device) for x in block)
        rows = query[queries], key[keys], value[keys]
        results = attend(*rows, real_keys[:, None], causal or mask.causal, positions)
        output[queries.flatten()[real]] = results.flatten(0, 1)[real]
    return output


def padded(
    attend: Block, inputs: tuple[Tensor, ...], mask: Tensor | None, causal: bool, window: int | None
) -> Tensor:
    """Attend to a padded batch. Under a window it goes in pieces, so that time stays linear."""
    query, key, value = inputs
    queries, keys = query.shape[1], key.shape[1]
    check_mask(mask, len(query), queries, keys)
    mask = mask if mask is None else (mask[:, None] if mask.dim() == 2 else mask) != 0
    # With fewer queries than keys, a causal attention takes the queries to be the last tokens.
    positions = torch.arange(queries)[None] + (keys - queries) * causal
    causal &= mask is None or mask.shape[1] == 1
    if not window or queries != keys:
        return attend(query, key, value, mask, causal, positions)
    outputs = []
    for start in range(0, queries, LOCAL_QUERIES):
        own = slice(start, start + LOCAL_QUERIES)
        near = slice(max(start - window, 0), own.stop + window)
        part = mask if mask is None else mask.expand(-1, queries, -1)[:, own, near]
        rows = query[:, own], key[:, near], value[:, near]
        outputs.append(attend(*rows, part, causal, positions[:, own] - near.start))
    return torch.cat(outputs, dim=1)
