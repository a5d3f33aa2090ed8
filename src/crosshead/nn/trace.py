"""Attention weights on request. They are collected for one call, and never kept on a module."""

import threading
from contextlib import ExitStack
from functools import partial
from typing import Any

from torch import Tensor, nn

from .attention import MultiHeadAttention
from .packed import Packed


def trace_attention(model: nn.Module, *inputs: Any, **named: Any) -> tuple[Any, dict[str, Tensor]]:
    """Run `model` on a padded batch. Return its output and every attention's weights.

    The weights are (batch, heads, queries, keys), in the order of running, under the attention's
    name in the model: "decoder.layers.0.cross_attention", for example.
    """
    if any(isinstance(argument, Packed) for argument in (*inputs, *named.values())):
        raise ValueError("attention is traced on padded batches; pass a tensor as the mask")
    weights: dict[str, Tensor] = {}
    caller = threading.get_ident()

    def keep(name: str, module: nn.Module, arguments: Any, result: tuple[Tensor, Tensor]) -> None:
        if threading.get_ident() == caller:  # other threads may be using the same model
            weights[name] = result[1]

    with ExitStack() as hooks:
        for name, module in model.named_modules():
            if isinstance(module, MultiHeadAttention):
                hook = module.attend.dot_product.register_forward_hook(partial(keep, name))
                hooks.callback(hook.remove)
        return model(*inputs, **named), weights
