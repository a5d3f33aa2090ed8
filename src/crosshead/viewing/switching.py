"""Switches attention heads off, to see what they were for."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from torch import Tensor, nn

from ..errors import CrossheadError, some_of
from ..nn import MultiHeadAttention
from ..nn.attention import Attend
from ..tasks.task import Task

KINDS = ("encoder", "decoder", "cross")

Chosen = Iterable[int | tuple[int, int]]  # whole layers, or (layer, head)


@dataclass(frozen=True)
class Silence:
    """A hook on the joined heads. One that is off still attends, but adds nothing to the tokens."""

    heads: frozenset[int]

    def __call__(self, attend: Attend, arguments: Any, joined: Tensor) -> Tensor:
        apart = joined.unflatten(-1, (attend.heads, -1)).clone()
        apart[..., sorted(self.heads), :] = 0
        return apart.flatten(-2)


def kind_of(attention: MultiHeadAttention) -> str:
    return "cross" if attention.cross else "decoder" if attention.causal else "encoder"


def attentions_of(model: nn.Module) -> dict[str, MultiHeadAttention]:
    return {name: one for name, one in model.named_modules() if isinstance(one, MultiHeadAttention)}


def heads_that_are_off(attention: MultiHeadAttention) -> set[int]:
    hooks = attention.attend._forward_hooks.values()
    return {head for hook in hooks if isinstance(hook, Silence) for head in hook.heads}


@contextmanager
def heads_off(
    model: Task[Any] | nn.Module,
    named: Mapping[str, Iterable[int]] | None = None,
    *,
    encoder: Chosen = (),
    decoder: Chosen = (),
    cross: Chosen = (),
) -> Iterator[None]:
    """Within the block, these heads contribute nothing, in every thread that uses the model.

    Each kind of attention takes (layer, head) pairs, or a layer's number for all of its heads. Both
    count from 0. `named` gives heads by the name of their attention in the model.
    """
    module = model.model if isinstance(model, Task) else model
    if not isinstance(module, nn.Module):
        raise CrossheadError(f"Give a loaded task or a module, not {type(model).__name__}.")
    attentions = attentions_of(module)
    chosen: list[tuple[MultiHeadAttention, Iterable[int]]] = []
    for name, heads in (named or {}).items():
        if name not in attentions:
            raise CrossheadError(
                f"No attention is named {name!r}. There are {some_of(attentions)}."
            )
        chosen.append((attentions[name], heads))
    for kind, entries in zip(KINDS, (encoder, decoder, cross), strict=True):
        own = [one for one in attentions.values() if kind_of(one) == kind]
        if not isinstance(entries, Iterable) or (entries and isinstance(entries, tuple | str)):
            raise CrossheadError(f"{kind} is a list, such as [(0, 3), 2], not {entries!r}.")
        for entry in entries:
            layer, *heads = entry if isinstance(entry, tuple | list) else (entry,)
            attention = own[index(layer, len(own), f"layers of {kind} attention")]
            chosen.append((attention, heads or range(attention.attend.heads)))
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
