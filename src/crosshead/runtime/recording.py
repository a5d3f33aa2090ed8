"""Runs a layer's own code on stand-ins for tensors, and writes down the kernel calls it makes."""

import copy
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from torch import Tensor, nn

from ..nn import FeedForward, MultiHeadAttention, Packed, Residual
from . import kernels
from .attention import TunedAttend, is_hooked
from .leaves import TunedLinear, TunedNorm

if TYPE_CHECKING:
    from .._kernels import Program


class UnrecordableError(Exception):
    """The layer does something that only Python can do again."""


class Recording(NamedTuple):
    program: "Program"
    attentions: list[tuple[TunedAttend, int, int]]  # with the argument that is its mask, and width
    width: int  # of the output


@dataclass(frozen=True)
class Slot:
    """Stands for some columns of a tensor that the program will have."""

    recorder: "Recorder"  # a weak proxy, or the two would keep each other and the weights alive
    tensor: int
    source: int  # the input that has as many rows
    stride: int
    width: int
    column: int = 0
    device = "cpu"

    @property
    def shape(self) -> tuple[int, int]:
        return -1, self.width

    def chunk(self, parts: int, dim: int) -> list["Slot"]:
        require(dim == -1 and self.width % parts == 0)
        width = self.width // parts
        return [replace(self, width=width, column=self.column + n * width) for n in range(parts)]

    def __add__(self, other: "Slot") -> "Slot":
        return self.recorder.combine("add", self, other)

    def __mul__(self, other: "Slot") -> "Slot":
        return self.recorder.combine("multiply", self, other)


@dataclass
class Call:
    leaf: TunedLinear | TunedNorm | TunedAttend
    inputs: list[Slot]
    output: Slot
    combine: str = "none"


@dataclass
class Recorder:
    masks: Sequence[object]
    tensors: int = 0
    calls: list[Call] = field(default_factory=list)
    attentions: list[tuple[TunedAttend, int, int]] = field(default_factory=list)

    def slot(self, source: int, width: int) -> Slot:
        self.tensors += 1
        return Slot(weakref.proxy(self), self.tensors - 1, source, width, width)

    def linear(self, leaf: TunedLinear, x: Slot) -> Slot:
        require(x.width == leaf.in_features)
        return self._note(leaf, [x], leaf.out_features)

    def norm(self, leaf: TunedNorm, x: Slot, update: Slot | None = None) -> Slot:
        inputs = [x] if update is None else [x, update]
        require(all(one.stride == one.width == leaf.width for one in inputs))
        require(inputs[-1].source == x.source)
        return self._note(leaf, inputs, leaf.width)

    def attend(self, leaf: TunedAttend, query: Slot, key: Slot, value: Slot, mask: object) -> Slot:
        require(leaf.fits_kernel() and isinstance(mask, Packed) and mask in self.masks)
        require(query.width == key.width == value.width and query.width % leaf.heads == 0)
        require(key.source == value.source)
        self.attentions.append((leaf, self.masks.index(mask), query.width))
        return self._note(leaf, [query, key, value], query.width)

    def combine(self, how: str, earlier: Slot, latest: Slot) -> Slot:
        """A residual or a gate follows a linear layer, and becomes the last thing that one does."""
        call = self.calls[-1]
        require(isinstance(call.leaf, TunedLinear) and call.output is latest)
        require(call.combine == "none" and earlier.source == latest.source)
        require(earlier.stride == earlier.width == latest.width)
        call.inputs.append(earlier)
        call.combine, call.output = how, self.slot(latest.source, latest.width)
        return call.output

    def _note(self, leaf: Any, inputs: list[Slot], width: int) -> Slot:
        self.calls.append(Call(leaf, inputs, self.slot(inputs[0].source, width)))
        return self.calls[-1].output


def require(condition: bool) -> None:
    if not condition:
        raise UnrecordableError


def record(layer: nn.Module, forward: Callable[..., Any], arguments: Sequence[object]) -> Recording:
    recorder = Recorder([None if isinstance(one, Tensor) else one for one in arguments])
    stand_ins = [
        recorder.slot(recorder.tensors, one.shape[-1]) if isinstance(one, Tensor) else one
        for one in arguments
    ]
    inputs = recorder.tensors
    output = forward(shadow(layer, recorder), *stand_ins)
    require(output is recorder.calls[-1].output and output.source == 0)
    return Recording(assemble(recorder.calls, inputs), recorder.attentions, output.width)


def shadow(module: nn.Module, recorder: Recorder) -> nn.Module:
    """A copy of the module whose leaves take notes. Other threads may be running the module."""
    leaves: dict[type, Callable[..., Slot]] = {
        TunedLinear: recorder.linear,
        TunedNorm: recorder.norm,
        TunedAttend: recorder.attend,
    }
    children: dict[str, Any] = {}
    for name, child in module.named_children():
        require(not is_hooked(child))
        if type(child) in leaves:
            children[name] = partial(leaves[type(child)], child)
        else:
            require(type(child) in (MultiHeadAttention, FeedForward, Residual, nn.Identity))
            children[name] = shadow(child, recorder)
    require(children.keys() == module._modules.keys())
    twin = copy.copy(module)
    twin._modules = children
    return twin


def assemble(calls: Sequence[Call], inputs: int) -> "Program":
    extension = kernels.extension()
    program = extension.Program()
    buffers, program.widths = share_buffers(calls, inputs)
    for call in calls:
        require(all(slot.tensor in buffers for slot in call.inputs))
        output, x, *others = (
            extension.Place(buffers[slot.tensor], slot.column, slot.stride, slot.source)
            for slot in (call.output, *call.inputs)
        )
        leaf, other = call.leaf, next(iter(others), None)
        if isinstance(leaf, TunedLinear):
            combine = extension.Combine[call.combine]
            program.linear(leaf.matrix, leaf.kernel_activation, x, output, combine, other)
        elif isinstance(leaf, TunedNorm):
            program.add_norm(leaf.settings, x, output, other)
        else:
            program.attend(leaf.settings(call.output.width), x, *others, output)
    return program


def share_buffers(calls: Sequence[Call], inputs: int) -> tuple[dict[int, int], list[int]]:
    """Each tensor's buffer, and the widths of those to work in: few, so they stay in the cache."""
    buffers = {tensor: tensor for tensor in range(inputs)} | {calls[-1].output.tensor: inputs}
    last_read = {slot.tensor: at for at, call in enumerate(calls) for slot in call.inputs}
    widths: list[int] = []
    busy_until: dict[int, int] = {}
    for at, call in enumerate(calls[:-1]):
        tensor, width = call.output.tensor, call.output.width
        free = [buffer for buffer, until in busy_until.items() if until < at]
        if not free:
            free.append(len(widths))
            widths.append(0)
        buffer = min(free, key=lambda buffer: abs(widths[buffer] - width))
        widths[buffer], busy_until[buffer] = max(widths[buffer], width), last_read.get(tensor, at)
        buffers[tensor] = inputs + 1 + buffer
    return buffers, widths
