"""Stand-ins for a layer's tensors and masks, on which its own code runs to be recorded.

They allow only what a program can do again for any rows and lengths. Anything else raises, even a
look at the number of rows or an `isinstance`, and the layer then runs in Python.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NoReturn

from ..nn import Packed

if TYPE_CHECKING:
    from .recording import Recorder


class UnrecordableError(Exception):
    """The layer does something that only Python can do again."""


def require(condition: object) -> None:
    if not condition:
        raise UnrecordableError


class Opaque:
    """Refuses the questions that any Python object would otherwise answer."""

    def _refuse(self, *arguments: object) -> NoReturn:
        raise UnrecordableError

    __bool__ = __eq__ = __ne__ = __repr__ = __getattr__ = __iadd__ = __imul__ = _refuse
    __class__ = property(_refuse)


class Proxy(Opaque):
    """Some columns of one of the program's tensors: (rows, width) or (rows, heads, width)."""

    device = Opaque()

    def __init__(
        self, recorder: "Recorder", tensor: int, source: int, stride: int, column: int, *sizes: int
    ) -> None:
        self.recorder = recorder  # a weak proxy, or the two would keep the weights alive
        self.tensor, self.source = tensor, source  # the second is the input that has as many rows
        self.row_stride, self.column, self.sizes = stride, column, sizes
        self.width, self.shape = sizes[0] * (*sizes, 1)[1], (Opaque(), *sizes)

    def split(self, widths: int | Sequence[int], dim: int = 0) -> list["Proxy"]:
        widths = [widths] * (self.width // widths) if isinstance(widths, int) else widths
        require(dim in (-1, 1) and self.sizes == (sum(widths),) and min(widths) > 0)
        starts = accumulate(widths, initial=0)
        return [self._view(start, width) for start, width in zip(starts, widths, strict=False)]

    def chunk(self, parts: int, dim: int = 0) -> list["Proxy"]:
        require(self.width % parts == 0)
        return self.split(self.width // parts, dim)

    def unflatten(self, dim: int, sizes: Sequence[int]) -> "Proxy":
        heads, width = sizes
        require(dim == -1 and heads == -1 and len(self.sizes) == 1 and self.width % width == 0)
        return self._view(0, self.width // width, width)

    def flatten(self, start_dim: int) -> "Proxy":
        require(start_dim == -2 and len(self.sizes) == 2)
        return self._view(0, self.width)

    def __getitem__(self, rows: "RowsProxy") -> "Proxy":
        require(type(rows) is RowsProxy)
        return self.recorder.choose(self, rows.source)

    def __add__(self, other: "Proxy") -> "Proxy":
        return self.recorder.combine("add", self, other)

    def __mul__(self, other: "Proxy") -> "Proxy":
        return self.recorder.combine("multiply", self, other)

    def _view(self, start: int, *sizes: int) -> "Proxy":
        place = self.tensor, self.source, self.row_stride, self.column + start
        return Proxy(self.recorder, *place, *sizes)


class RowsProxy(Opaque):
    """Numbers of rows, which are one of the program's inputs."""

    def __init__(self, source: int) -> None:
        self.source = source


class LayoutProxy(Packed):
    """A packed layout that tells only whether it is causal, and which argument it is."""

    argument: int

    def __init__(self, argument: int, causal: bool) -> None:
        object.__setattr__(self, "argument", argument)
        object.__setattr__(self, "causal", causal)

    def __getattribute__(self, name: str) -> Any:
        require(name in ("argument", "causal", "__class__"))
        return object.__getattribute__(self, name)
