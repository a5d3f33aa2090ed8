"""Runs a model once and keeps what each of its attentions saw."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..errors import CrossheadError
from ..nn import DotProductAttention, MultiHeadAttention, Packed
from .switching import heads_that_are_off, kind_of

Numbers = NDArray[numpy.float32]


@dataclass(frozen=True)
class Attention:
    """One layer's attention of one kind, cut down to the heads that were asked for."""

    name: str  # in the model
    kind: str
    layer: int
    heads: list[int]
    off: list[int]
    weights: Numbers  # (heads, queries, keys)
    visible: NDArray[numpy.bool_]  # (queries, keys)
    query: Numbers  # (heads, queries, head_width)
    key: Numbers  # (heads, keys, head_width)
    bias: Numbers | None  # like the weights
    scale: float | None  # None: someone's own attention, which queries and keys may not explain
    group: int = 1  # query heads that share each key head
    window: int | None = None


def side_by_side(own: Sequence[Attention]) -> Attention:
    """One layer's weights in several passes, as blocks along the diagonal of one matrix."""
    if len(own) == 1:
        return own[0]
    from scipy.linalg import block_diag

    heads = zip(*(one.weights for one in own), strict=True)
    weights = numpy.stack([block_diag(*blocks) for blocks in heads])
    return replace(own[0], weights=weights, visible=block_diag(*(one.visible for one in own)))


def to_numbers(x: Tensor) -> Numbers:
    return x.detach().float().cpu().numpy()


@contextmanager
def hooking() -> Iterator[Callable[[nn.Module, Callable[..., None]], None]]:
    """Gives a way to add hooks that see arguments, keywords and result, in this thread alone."""
    caller = threading.get_ident()

    def own(hook: Callable[..., None], *arguments: Any) -> None:
        if threading.get_ident() == caller:
            hook(*arguments)

    with ExitStack() as hooks:

        def add(module: nn.Module, hook: Callable[..., None]) -> None:
            hooks.enter_context(module.register_forward_hook(partial(own, hook), with_kwargs=True))

        yield add


@contextmanager
def watching(
    model: nn.Module, layers: Collection[int] | None, heads: Collection[int] | None
) -> Iterator[list[Attention]]:
    """The list fills as the model runs. None means all layers, or all heads."""
    seen: list[Attention] = []
    counts: Counter[str] = Counter()
    products: list[tuple[Any, ...]] = []

    def keep_product(_: nn.Module, arguments: Any, named: Any, result: Any) -> None:
        products.append((*arguments, result[1]))

    def keep(name: str, module: MultiHeadAttention, arguments: Any, named: Any, _: Any) -> None:
        given = dict(zip(("query", "key", "value", "mask"), arguments, strict=False)) | named
        if isinstance(given.get("mask"), Packed) or products[-1][-1] is None:
            raise CrossheadError(
                f"{name} gives no weights to show. It needs padded tensors, and a dot product that "
                "returns its weights."
            )
        query, key, _, mask, bias, weights = products.pop()
        shape = weights.shape[-2:]
        visible = torch.ones(shape, dtype=torch.bool) if mask is None else mask[0, 0].cpu() != 0
        visible = visible.expand(shape)
        # Blocks that someone put together themselves show their kind by how they are used.
        kind = "cross" if given["query"] is not given["key"] else kind_of(module)
        if kind == "encoder" and shape[0] > 1 and not visible.triu(1).any():
            kind = "decoder"
        layer = counts[kind]
        counts[kind] += 1
        chosen = [head for head in range(weights.shape[1]) if heads is None or head in heads]
        if not chosen or (layers is not None and layer not in layers):
            return
        product, scale = module.attend.dot_product, None
        if type(product) is DotProductAttention:
            scale = query.shape[-1] ** -0.5 if product.scale is None else product.scale
        weights, query, key = (to_numbers(x[0, chosen]) for x in (weights, query, key))
        bias = None if bias is None else to_numbers(bias[0, chosen])
        off = sorted(heads_that_are_off(module))
        arrays = weights, visible.numpy(), query, key, bias
        group, window = module.widths[0] // module.widths[1], module.attend.window
        seen.append(Attention(name, kind, layer, chosen, off, *arrays, scale, group, window))

    with hooking() as add:
        for name, module in model.named_modules():
            if isinstance(module, MultiHeadAttention):
                add(module.attend.dot_product, keep_product)
                add(module, partial(keep, name))
        yield seen
