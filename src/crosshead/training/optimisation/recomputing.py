"""Bounds the memory of a pass that cannot be divided, by computing each layer a second time."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ...nn.masks import Mask
from ...nn.stacks import Stack

# About what a layer keeps of each token for the gradient, in widths and feed-forward widths.
KEPT_WIDTHS, KEPT_INNER_WIDTHS = 12, 4


def limit_activations(model: nn.Module, room: float) -> int:
    """Have longer passes recompute than fit in `room` bytes. Returns how many tokens fit."""
    stacks = [module for module in model.modules() if isinstance(module, Stack)]
    numbers = 0
    for stack in stacks:
        width = stack.config.width
        inner = stack.config.feed_forward_width or 4 * width
        numbers += len(stack.layers) * (KEPT_WIDTHS * width + KEPT_INNER_WIDTHS * inner)
    tokens = max(int(room / 4 / numbers), 16)
    for stack in stacks:
        vars(stack)["_run"] = partial(run_layers, tokens)
    return tokens


def run_layers(
    most: int, layers: nn.ModuleList, x: Tensor, *context: Mask, **for_last: Tensor
) -> Tensor:
    """As a stack runs them. Past `most` tokens, only each layer's input is kept."""
    recomputes = len(x) > most and torch.is_grad_enabled()
    for depth, layer in enumerate(layers, start=1):
        run: Any = partial(checkpoint, layer, use_reentrant=False) if recomputes else layer
        x = run(x, *context, **(for_last if depth == len(layers) else {}))
    return x
