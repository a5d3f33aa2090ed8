"""Switches attention heads off, to see what they were for."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from torch import Tensor, nn

from ..errors import CrossheadError
from ..nn import MultiHeadAttention
from ..nn.attention import Attend
from ..tasks.task import Task

KINDS = ("encoder", "decoder", "cross")

Chosen = Iterable[int | tuple[int, int]]  # whole layers, or (layer, head)


@dataclass(frozen=True)
class Silence:
    """A hook on the heads' outputs. One that is off still attends, but adds nothing."""

    heads: frozenset[int]

    def __call__(self, attend: Attend, arguments: Any, outputs: Tensor) -> Tensor:
        outputs = outputs.clone()
        outputs[..., sorted(self.heads), :] = 0
        return outputs


def kind_of(attention: MultiHeadAttention) -> str:
    return "cross" if attention.cross else "decoder" if attention.causal else "encoder"


def attentions_of(model: nn.Module) -> list[MultiHeadAttention]:
    return [one for one in model.modules() if isinstance(one, MultiHeadAttention)]


def is_hooked(model: nn.Module) -> bool:
    """By anything but `heads_off`."""
    return any(
        one._forward_pre_hooks
        or not all(isinstance(hook, Silence) for hook in one._forward_hooks.values())
        for one in model.modules()
    )


def heads_that_are_off(attention: MultiHeadAttention) -> set[int]:
    hooks = attention.attend._forward_hooks.values()
    return {head for hook in hooks if isinstance(hook, Silence) for head in hook.heads}


@contextmanager
def heads_off(
    model: Task[Any] | nn.Module,
    *,
    encoder: Chosen = (),
    decoder: Chosen = (),
    cross: Chosen = (),
) -> Iterator[None]:
    """Within the block, these heads contribute nothing, in every thread that uses the model.

    Each kind of attention takes (layer, head) pairs, or a layer's number for all of its heads. Both
    count from 0.
    """
    module = model.model if isinstance(model, Task) else model
    if not isinstance(module, nn.Module):
        raise CrossheadError(f"Give a loaded task or a module, not {type(model).__name__}.")
    attentions = attentions_of(module)
    chosen: list[tuple[MultiHeadAttention, Iterable[int]]] = []
    for kind, entries in zip(KINDS, (encoder, decoder, cross), strict=True):
        own = [one for one in attentions if kind_of(one) == kind]
        if not isinstance(entries, Iterable) or (entries and isinstance(entries, tuple | str)):
            raise CrossheadError(f"{kind} is a list, such as [(0, 3), 2], not {entries!r}.")
        for entry in entries:
            if not own:
                raise CrossheadError(
                    f"The model has no {kind} attention. A MultiHeadAttention counts as decoder "
                    "if made with causal=True, as cross with cross=True, and otherwise as encoder."
                )
            layer, *heads = entry if isinstance(entry, tuple | list) else (entry,)
            attention = own[index(layer, len(own), f"layers of {kind} attention")]
            chosen.append((attention, heads or range(attention.attend.heads)))
    with silenced(chosen):
        yield


@contextmanager
def silenced(chosen: Iterable[tuple[MultiHeadAttention, Iterable[int]]]) -> Iterator[None]:
    with ExitStack() as hooks:
        for attention, heads in chosen:
            silence = Silence(
                frozenset(index(head, attention.attend.heads, "heads") for head in heads)
            )
            hooks.enter_context(attention.attend.register_forward_hook(silence))
        yield


def index(number: object, count: int, what: str) -> int:
    if not isinstance(number, Integral) or not 0 <= int(number) < count:
        raise CrossheadError(
            f"The model has {count} {what}, counted from 0, so none is {number!r}."
        )
    return int(number)
