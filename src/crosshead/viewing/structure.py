"""The facts from which the page draws its diagram, read off the modules themselves."""

from collections.abc import Sequence
from typing import Any, TypeVar

from torch import nn

from ..nn import Embeddings, FeedForward, MultiHeadAttention, Residual
from ..nn.stacks import Stack
from .switching import attentions_of
from .watching import Attention

Part = TypeVar("Part", bound=nn.Module)


def first(module: nn.Module, kind: type[Part]) -> Part | None:
    return next((one for one in module.modules() if isinstance(one, kind)), None)


def stacks(model: nn.Module, attentions: Sequence[Attention]) -> dict[str, dict[str, Any]]:
    """For the encoder and the decoder, whichever there are."""
    found: dict[str, dict[str, Any]] = {}
    for attention in attentions:
        side = "encoder" if attention.kind == "encoder" else "decoder"
        if side not in found:
            found[side] = describe(model, attention.name)
    return found


def describe(model: nn.Module, name: str) -> dict[str, Any]:
    path = name.split(".")
    above = [model.get_submodule(".".join(path[:depth])) for depth in range(len(path) + 1)]
    attention, layer = above[-1], above[max(len(above) - 2, 0)]
    assert isinstance(attention, MultiHeadAttention)
    stack = next((one for one in reversed(above) if isinstance(one, Stack)), None)
    embeddings = first(stack or model, Embeddings)
    config = embeddings.config if embeddings else None
    residual, feed_forward = first(layer, Residual), first(layer, FeedForward)
    attentions = [one for one in attentions_of(stack or layer) if not one.cross] or [attention]
    return {
        "rotary": attention.rotary is not None,
        "queryKeyNorm": attention.query_norm is not None,
        "windows": [one.attend.window for one in attentions],
        "layers": len(stack.layers) if stack else None,
        "width": attention.output.out_features,
        "heads": attention.attend.heads,
        "keyValueHeads": attention.widths[1] // attention.head_width,
        "outputNorm": bool(residual and residual.output_norm),
        "residual": residual and ("pre" if residual.pre_norm else "post"),
        "finalNorm": bool(stack and not isinstance(stack.norm, nn.Identity)),
        "norm": config.norm if config else "layer",
        "embeddings": config
        and {
            "vocabulary": config.vocab_size,
            "positions": config.positions,
            "segments": config.segments > 1,
            "norm": config.embedding_norm,
        },
        "feedForward": feed_forward
        and {
            "width": feed_forward.expand.out_features,
            "activation": feed_forward.expand.activation,
            "gated": feed_forward.gate is not None,
        },
    }
