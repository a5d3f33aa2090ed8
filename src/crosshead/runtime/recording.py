"""Runs layers' own code on stand-ins for tensors, and writes down the kernel calls they make."""

import copy
import math
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from torch import Tensor, nn

from ..nn import DecoderLayer, EncoderLayer, FeedForward, MultiHeadAttention, Packed, Residual
from ..nn.hooks import is_hooked
from ..nn.stacks import Stack
from . import kernels
from .attention import FusedAttend
from .int8_primitives import FusedNorm, FusedRotary, QuantisedLinear
from .proxies import LayoutProxy, Proxy, RowsProxy, require

if TYPE_CHECKING:
    from .._kernels import Program

RECORDABLE = (EncoderLayer, DecoderLayer, MultiHeadAttention, FeedForward, Residual, nn.Identity)


class Kind(NamedTuple):
    """What decides an attention's layout."""

    argument: int  # that is its mask
    causal: bool
    window: int | None


Attentions = dict[Kind, list[tuple[FusedAttend, tuple[int, int]]]]  # each with its heads of keys


class Recording(NamedTuple):
    program: "Program"
    attentions: Attentions
    positions: int | None  # the argument whose positions are rotated by
    source: int  # the input with as many rows as the output
    width: int  # of the output


@dataclass(eq=False)
class Call:
    primitive: QuantisedLinear | FusedNorm | FusedRotary | FusedAttend | None  # or it picks rows
    inputs: list[Proxy]
    output: Proxy
    combine: str = "none"  # the last input with the result, as the call's last step
    layout: int = 0  # of an attention


@dataclass
class Recorder:
    tensors: int = 0
    calls: list[Call] = field(default_factory=list)
    attentions: Attentions = field(default_factory=dict)
    positions: int | None = None

    def proxy(self, source: int, *sizes: int) -> Proxy:
        self.tensors += 1
        return Proxy(weakref.proxy(self), self.tensors - 1, source, math.prod(sizes), 0, *sizes)

    def linear(self, primitive: QuantisedLinear, x: Proxy) -> Proxy:
        require(x.sizes == (primitive.in_features,))
        return self._note(primitive, [x], primitive.out_features)

    def norm(self, primitive: FusedNorm, x: Proxy, update: Proxy | None = None) -> Proxy:
        require(x.sizes[-1] == primitive.width and (update is None or fits(update, x)))
        return self._note(primitive, [x] if update is None else [x, update], *x.sizes)

    def rotate(self, primitive: FusedRotary, x: Proxy, mask: LayoutProxy, start: int = 0) -> Proxy:
        require(x.sizes[1:] == (primitive.width,) and x.source == 0)
        require(self.positions in (None, mask.argument))
        self.positions = mask.argument
        return self._note(primitive, [x], *x.sizes)

    def attend(
        self, primitive: FusedAttend, query: Proxy, key: Proxy, value: Proxy, mask: LayoutProxy
    ) -> Proxy:
        heads, width = key.sizes
        require(primitive.fits_kernel() and query.sizes == (primitive.heads, width))
        require(key.sizes == value.sizes and key.source == value.source)
        kind = Kind(mask.argument, primitive.causal, primitive.window)
        self.attentions.setdefault(kind, []).append((primitive, (heads, width)))
        output = self._note(primitive, [query, key, value], *query.sizes)
        self.calls[-1].layout = list(self.attentions).index(kind)
        return output

    def combine(self, how: str, earlier: Proxy, latest: Proxy) -> Proxy:
        """A residual or a gate becomes the last step of the linear layer or norm before it."""
        call = self.calls[-1]
        kinds = (QuantisedLinear, FusedNorm) if how == "add" else (QuantisedLinear,)
        require(type(call.primitive) in kinds and call.output is latest)
        require(call.combine == "none" and fits(earlier, latest))
        call.inputs.append(earlier)
        call.combine, call.output = how, self.proxy(latest.source, *latest.sizes)
        return call.output

    def choose(self, x: Proxy, source: int) -> Proxy:
        """Some rows. They are picked straight after attention, since tokens no longer mix there."""
        moved: list[Call] = []
        while type(self.calls[-1].primitive) in (QuantisedLinear, FusedNorm):
            moved.insert(0, self.calls.pop())
        picked: dict[int, Proxy] = {}

        def pick(whole: Proxy) -> Proxy:
            require(whole.source == 0)
            if id(whole) not in picked:
                picked[id(whole)] = self.proxy(source, *whole.sizes)
                self.calls.append(Call(None, [whole], picked[id(whole)]))
            return picked[id(whole)]

        for call in moved:
            inputs = list(map(pick, call.inputs))
            output = picked[id(call.output)] = self.proxy(source, *call.output.sizes)
            self.calls.append(Call(call.primitive, inputs, output, call.combine))
        return pick(x)

    def _note(self, primitive: Any, inputs: list[Proxy], *sizes: int) -> Proxy:
        self.calls.append(Call(primitive, inputs, self.proxy(inputs[0].source, *sizes)))
        return self.calls[-1].output


def fits(whole: Proxy, other: Proxy) -> bool:
    """Whether the first is a whole tensor, of the other's shape."""
    alike = (whole.source, whole.sizes) == (other.source, other.sizes)
    return alike and whole.row_stride == whole.width


def record(layers: Sequence[nn.Module], arguments: Sequence[object], rows: bool) -> Recording:
    """Raises, with any kind of exception, if a layer's code does what no program can."""
    recorder, stand_ins = Recorder(), list(arguments)
    layouts: dict[Packed, LayoutProxy] = {}
    for at, one in enumerate(arguments):
        if isinstance(one, Tensor):
            stand_ins[at] = recorder.proxy(recorder.tensors, one.shape[-1])
        elif isinstance(one, Packed):
            stand_ins[at] = layouts.setdefault(one, LayoutProxy(at, one.causal))
    for_last = {"rows": RowsProxy(recorder.tensors)} if rows else {}
    inputs = recorder.tensors = recorder.tensors + len(for_last)
    twins = nn.ModuleList(shadow(layer, recorder) for layer in layers)
    before, run = attributes(twins), cast(Callable[..., Proxy], Stack._run)
    output = run(twins, *stand_ins, **for_last)
    require(attributes(twins) == before)  # a layer that keeps something would not, when replayed
    require(output is recorder.calls[-1].output and len(output.sizes) == 1)
    program = assemble(recorder.calls, inputs)
    return Recording(program, recorder.attentions, recorder.positions, output.source, output.width)


def attributes(module: Any) -> list[tuple[str, int]]:
    own = [(name, id(value)) for name, value in vars(module).items()]
    children = (one for one in module._modules.values() if isinstance(one, nn.Module))
    return own + [pair for child in children for pair in attributes(child)]


def shadow(module: nn.Module, recorder: Recorder) -> nn.Module:
    """A copy of the module whose primitives take notes. Other threads may be running the module."""
    primitives: dict[type, Callable[..., Proxy]] = {
        QuantisedLinear: recorder.linear,
        FusedNorm: recorder.norm,
        FusedRotary: recorder.rotate,
        FusedAttend: recorder.attend,
    }
    require(type(module) in RECORDABLE and not is_hooked(module))
    children: dict[str, Any] = {}
    for name, child in module.named_children():
        require(not is_hooked(child))
        if type(child) in primitives:
            children[name] = partial(primitives[type(child)], child)
            if type(child) is FusedAttend:
                children[name].cache = child.cache
        else:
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
            extension.Place(buffers[proxy.tensor], proxy.column, proxy.row_stride, proxy.source)
            for proxy in (call.output, *call.inputs)
        )
        primitive, sizes = call.primitive, call.inputs[0].sizes
        other = None if call.combine == "none" else others.pop()
        if primitive is None:
            program.pick(x, output)
        elif isinstance(primitive, QuantisedLinear):
            combine = extension.Combine[call.combine]
            program.linear(primitive.matrix, primitive.kernel_activation, x, output, combine, other)
        elif isinstance(primitive, FusedNorm):
            heads, update = math.prod(sizes[:-1]), next(iter(others), None)
            program.add_norm(primitive.settings, heads, x, output, update, other)
        elif isinstance(primitive, FusedRotary):
            program.rotate_heads(primitive.settings(sizes[0]), x, output)
        else:
            heads, width = call.inputs[1].sizes
            program.attend(primitive.settings((heads, width)), x, *others, output, call.layout)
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
