"""Runs many texts through a model as packed batches of about the same number of tokens."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..nn import Packed
from ..text.tokenizer import Tokens

# Enough to use the weights well, few enough that the activations stay in the processor's cache.
CPU_TOKENS = 768
ACCELERATOR_TOKENS = 16_384


def token_budget(device: torch.device) -> int:
    return CPU_TOKENS if device.type == "cpu" else ACCELERATOR_TOKENS


def batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices, longest first so that plain attention pads little. A longer text goes alone."""
    batch: list[int] = []
    tokens = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batch and tokens + lengths[index] > budget:
            yield batch
            batch, tokens = [], 0
        batch.append(index)
        tokens += lengths[index]
    if batch:
        yield batch


def end_to_end(rows: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    return torch.tensor([one for row in rows for one in row], dtype=torch.long, device=device)


def pack(texts: Sequence[Tokens], device: torch.device) -> tuple[Tensor, Packed, Tensor]:
    """Ids, layout and segments, as a head takes them."""
    ids, segments = [text.ids for text in texts], [text.segments for text in texts]
    return end_to_end(ids, device), Packed(list(map(len, ids))), end_to_end(segments, device)
