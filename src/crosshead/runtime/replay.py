"""Layers that make all their kernel calls in one visit to C++.

On a single sentence, Python would take longer over a layer's primitives than the kernels do. A
layer with a hook, a module of someone's own, or code that cannot be recorded runs in Python.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor, nn

from ..nn import DecoderLayer, EncoderLayer, Packed
from ..nn.hooks import all_are_hooked
from . import kernels
from .int8_primitives import positions_address
from .recording import Recording, record

if TYPE_CHECKING:
    from .._kernels import Engine


class Recordings(dict[tuple[object, ...], Recording | None]):
    """One for each form of arguments, good for as long as nobody changes the layer."""

    def __init__(self, layer: nn.Module) -> None:
        watched: list[dict[Any, Any]] = [layer._modules]
        for part in list(layer.modules())[1:]:
            watched += vars(part), part._modules, part._forward_hooks, part._forward_pre_hooks
        # The watch points at these, and the programs into the primitives among them.
        self._alive = watched, [list(one.values()) for one in watched]
        self.hold = kernels.extension().Watch(watched).holds


class Replaying(nn.Module):
    _plain: ClassVar[type[nn.Module]]
    _engine: "Engine"
    _recordings: Recordings

    def forward(self, *arguments: Any, **named: Any) -> Tensor:
        recordings = self._recordings
        if not recordings.hold():
            recordings = self._recordings = Recordings(self)
        form = None if named or all_are_hooked() else form_of(arguments)
        if form and form not in recordings:
            recordings[form] = None
            with suppress(Exception):  # a real fault shows when the layer runs in Python
                recordings[form] = record(self, self._plain.forward, arguments)
        if not form or not (recording := recordings[form]):
            return super().forward(*arguments, **named)

        program, attentions, rotated, width = recording
        inputs = [(x.data_ptr(), x.shape[0]) for x in arguments if isinstance(x, Tensor)]
        layouts = [
            primitive.layout(arguments[mask], inner) for primitive, mask, inner in attentions
        ]
        output: Tensor = arguments[0].new_empty((inputs[0][1], width))
        positions = 0 if rotated is None else positions_address(arguments[rotated], inputs[0][1])
        program.run(self._engine, inputs, output.data_ptr(), layouts, positions)
        return output


def form_of(arguments: Sequence[object]) -> tuple[object, ...] | None:
    """All that a recording depends on, or None if a program cannot take these arguments."""
    form: list[object] = []
    for one in arguments:
        if isinstance(one, Packed):
            first = next(at for at, other in enumerate(arguments) if other is one)
            form.append((one.causal, first))  # one layout may serve as both masks
        elif one is None:
            form.append(None)
        elif isinstance(one, Tensor) and is_rows(one):
            form.append(one.shape[1])
        else:
            return None
    return tuple(form)


def is_rows(x: Tensor) -> bool:
    return x.dtype is torch.float32 and x.is_cpu and x.dim() == 2 and x.is_contiguous()


class ReplayingEncoderLayer(Replaying, EncoderLayer):
    _plain = EncoderLayer


class ReplayingDecoderLayer(Replaying, DecoderLayer):
    _plain = DecoderLayer


def replaying(layer: EncoderLayer | DecoderLayer, engine: "Engine") -> nn.Module:
    module: Any = layer
    module.__class__ = (
        ReplayingEncoderLayer if isinstance(layer, EncoderLayer) else ReplayingDecoderLayer
    )
    module._engine, module._recordings = engine, Recordings(layer)
    return layer
