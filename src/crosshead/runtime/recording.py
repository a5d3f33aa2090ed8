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
from .attention import FusedAttend, is_hooked
from .int8_primitives import FusedNorm, QuantisedLinear

if TYPE_CHECKING:
    from .._kernels import Program


class UnrecordableError(Exception):
    """The layer does something that only Python can do again."""


class Recording(NamedTuple):
    program: "Program"
    attentions: list[tuple[FusedAttend, int, int]]  # with the argument that is its mask, and width
    width: int  # of the output


@dataclass(frozen=True)
class Proxy:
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

    def chunk(self, parts: int, dim: int) -> list["Proxy"]:
        require(dim == -1 and self.width % parts == 0)
        width = self.width // parts
        return [replace(self, width=width, column=self.column + n * width) for n in range(parts)]

    def __add__(self, other: "Proxy") -> "Proxy":
        return self.recorder.combine("add", self, other)

    def __mul__(self, other: "Proxy") -> "Proxy":
        return self.recorder.combine("multiply", self, other)


@dataclass
class Call:
    primitive: QuantisedLinear | FusedNorm | FusedAttend
    inputs: list[Proxy]
    output: Proxy
    combine: str = "none"


@dataclass
class Recorder:
    masks: Sequence[object]
    tensors: int = 0
    calls: list[Call] = field(default_factory=list)
    attentions: list[tuple[FusedAttend, int, int]] = field(default_factory=list)

    def proxy(self, source: int, width: int) -> Proxy:
        self.tensors += 1
        return Proxy(weakref.proxy(self), self.tensors - 1, source, width, width)

    def linear(self, primitive: QuantisedLinear, x: Proxy) -> Proxy:
        require(x.width == primitive.in_features)
        return self._note(primitive, [x], primitive.out_features)

    def norm(self, primitive: FusedNorm, x: Proxy, update: Proxy | None = None) -> Proxy:
        inputs = [x] if update is None else [x, update]
        require(all(one.stride == one.width == primitive.width for one in inputs))
        require(inputs[-1].source == x.source)
        return self._note(primitive, inputs, primitive.width)

    def attend(
        self, primitive: FusedAttend, query: Proxy, key: Proxy, value: Proxy, mask: object
    ) -> Proxy:
        require(primitive.fits_kernel() and isinstance(mask, Packed) and mask in self.masks)
        require(query.width == key.width == value.width and query.width % primitive.heads == 0)
        require(key.source == value.source)
        self.attentions.append((primitive, self.masks.index(mask), query.width))
        return self._note(primitive, [query, key, value], query.width)

    def combine(self, how: str, earlier: Proxy, latest: Proxy) -> Proxy:
        """A residual or a gate follows a linear layer, and becomes the last thing that one does."""
        call = self.calls[-1]
        require(isinstance(call.primitive, QuantisedLinear) and call.output is latest)
        require(call.combine == "none" and earlier.source == latest.source)
        require(earlier.stride == earlier.width == latest.width)
        call.inputs.append(earlier)
        call.combine, call.output = how, self.proxy(latest.source, latest.width)
        return call.output

    def _note(self, primitive: Any, inputs: list[Proxy], width: int) -> Proxy:
        self.calls.append(Call(primitive, inputs, self.proxy(inputs[0].source, width)))
        return self.calls[-1].output


def require(condition: bool) -> None:
    if not condition:
        raise UnrecordableError


def record(layer: nn.Module, forward: Callable[..., Any], arguments: Sequence[object]) -> Recording:
    recorder = Recorder([None if isinstance(one, Tensor) else one for one in arguments])
    stand_ins = [
        recorder.proxy(recorder.tensors, one.shape[-1]) if isinstance(one, Tensor) else one
        for one in arguments
    ]
    inputs = recorder.tensors
    output = forward(shadow(layer, recorder), *stand_ins)
    require(output is recorder.calls[-1].output and output.source == 0)
    return Recording(assemble(recorder.calls, inputs), recorder.attentions, output.width)


def shadow(module: nn.Module, recorder: Recorder) -> nn.Module:
    """A copy of the module whose leaves take notes. Other threads may be running the module."""
    primitives: dict[type, Callable[..., Proxy]] = {
        QuantisedLinear: recorder.linear,
        FusedNorm: recorder.norm,
        FusedAttend: recorder.attend,
    }
    children: dict[str, Any] = {}
    for name, child in module.named_children():
        require(not is_hooked(child))
        if type(child) in primitives:
            children[name] = partial(primitives[type(child)], child)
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
        require(all(proxy.tensor in buffers for proxy in call.inputs))
        output, x, *others = (
            extension.Place(buffers[proxy.tensor], proxy.column, proxy.stride, proxy.source)
            for proxy in (call.output, *call.inputs)
        )
        primitive, other = call.primitive, next(iter(others), None)
        if isinstance(primitive, QuantisedLinear):
            combine = extension.Combine[call.combine]
            program.linear(primitive.matrix, primitive.kernel_activation, x, output, combine, other)
        elif isinstance(primitive, FusedNorm):
            program.add_norm(primitive.settings, x, output, other)
        else:
            program.attend(primitive.settings(call.output.width), x, *others, output)
    return program


def share_buffers(calls: Sequence[Call], inputs: int) -> tuple[dict[int, int], list[int]]:
    """Each tensor's buffer, and the widths of those to work in: few, so they stay in the cache."""
    buffers = {tensor: tensor for tensor in range(inputs)} | {calls[-1].output.tensor: inputs}
    last_read = {proxy.tensor: at for at, call in enumerate(calls) for proxy in call.inputs}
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
