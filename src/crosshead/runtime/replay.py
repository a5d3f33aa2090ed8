"""Stacks whose layers make all their kernel calls in one visit to C++.

On a single sentence, Python would take longer over the primitives than the kernels do. Where a
layer has a hook, a module of someone's own, or code that cannot be recorded, Python runs them.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeGuard

import torch
from torch import Tensor, nn

from ..nn import Packed
from ..nn.hooks import all_are_hooked
from ..nn.stacks import Stack
from . import kernels
from .int8_primitives import positions_address
from .recording import Kind, Recording, record

if TYPE_CHECKING:
    from .._kernels import Cached, Engine


class Recordings(dict[tuple[object, ...], Recording | None]):
    """One for each form of arguments, good for as long as nobody changes these layers."""

    def __init__(self, layers: list[nn.Module]) -> None:
        watched: list[dict[Any, Any]] = []
        for part in (part for layer in layers for part in layer.modules()):
            watched += vars(part), part._modules, part._forward_hooks, part._forward_pre_hooks
        # The watch points at these, and the programs into the primitives among them.
        self._alive = watched, [list(one.values()) for one in watched]
        self._layers, self._watch = layers, kernels.extension().Watch(watched)

    def hold(self, layers: list[nn.Module]) -> bool:
        return layers == self._layers and self._watch.holds()


class Replay:
    """Takes the place of a stack's loop over its layers."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._recordings = Recordings([])

    def __call__(self, layers: nn.ModuleList, *arguments: Any, **for_last: Tensor) -> Tensor:
        rows = for_last.get("rows")
        if recording := self._recording([*layers], arguments, rows):
            return self._replay(recording, arguments, rows)
        return Stack._run(layers, *arguments, **for_last)

    def _recording(
        self, layers: list[nn.Module], arguments: Sequence[object], rows: Tensor | None
    ) -> Recording | None:
        if all_are_hooked() or not (form := form_of(arguments, rows)):
            return None
        if not (recordings := self._recordings).hold(layers):
            recordings = self._recordings = Recordings(layers)
        if form not in recordings:
            recordings[form] = None
            with suppress(Exception):  # a real fault shows when the layers run in Python
                recordings[form] = record(layers, arguments, rows is not None)
        return recordings[form]

    def _replay(
        self, recording: Recording, arguments: Sequence[Any], rows: Tensor | None
    ) -> Tensor:
        program, attentions, rotated, source, width = recording
        inputs = [(x.data_ptr(), x.shape[0]) for x in (*arguments, rows) if isinstance(x, Tensor)]
        layouts, caches = [], []
        for kind, sharing in attentions.items():
            mask = arguments[kind.argument].within(kind.window)
            layouts.append(sharing[0][0].layout(mask))
            caches.append(addresses(recording, kind, mask))
        output: Tensor = arguments[0].new_empty((inputs[source][1], width))
        positions = 0 if rotated is None else positions_address(arguments[rotated], inputs[0][1])
        program.run(self._engine, inputs, output.data_ptr(), layouts, caches, positions)
        return output


def addresses(recording: Recording, kind: Kind, mask: Packed) -> list["Cached"]:
    """Of the caches of the attentions that share a layout. They seldom move, so they are kept."""
    kept = getattr(mask.cells and mask.cells.store, "_pointing", {})
    if (key := (recording.program, kind)) not in kept:
        kept[key] = [one.addresses(mask, heads) for one, heads in recording.attentions[kind]]
    return kept[key]


def form_of(arguments: Sequence[object], rows: Tensor | None) -> tuple[object, ...] | None:
    """All that a recording depends on, or None if a program cannot take these arguments."""
    if rows is not None and not is_plain(rows, torch.long, 1):
        return None
    form: list[object] = [rows is None]
    for one in arguments:
        if isinstance(one, Packed):
            first = next(at for at, other in enumerate(arguments) if other is one)
            form.append((one.causal, first))  # one layout may serve as both masks
        elif one is None:
            form.append(None)
        elif is_plain(one, torch.float32, 2):
            form.append(one.shape[1])
        else:
            return None
    return tuple(form)


def is_plain(x: object, dtype: torch.dtype, dimensions: int) -> TypeGuard[Tensor]:
    if not isinstance(x, Tensor):
        return False
    return x.dtype is dtype and x.dim() == dimensions and x.is_cpu and x.is_contiguous()
