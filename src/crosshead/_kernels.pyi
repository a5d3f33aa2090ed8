"""Types of the extension that kernels/module.cpp builds. Tensors are passed by address."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, TypeAlias

Norm: TypeAlias = tuple[int, int, float, int, bool]  # weight, bias, epsilon, width, centred
Rotary: TypeAlias = tuple[int, int, int]  # heads, head width, speeds
# Heads, head width, scale, bias, reach, query heads for each key/value head, window, rounded.
Attention: TypeAlias = tuple[int, int, float, int, int, int, int, bool]
# Table, its width, the fresh slots, their count, and where a watched attention leaves its weights.
Slots: TypeAlias = tuple[int, int, int, int, int]
Cached: TypeAlias = tuple[int, int, bool, int, bool]  # keys, values, in float16, capacity, watched
Layout: TypeAlias = tuple[Sequence[int], Sequence[int], bool, Slots | None]  # queries, keys, causal

def instruction_sets() -> list[str]: ...
def borrow_threads(parallel_for: int, /) -> None: ...
def look_up(
    numbers: int, steps: int, rows: int, width: int, ids: int, count: int, output: int, /
) -> None: ...

class Activation(Enum):
    none = 0
    relu = 1
    gelu = 2
    gelu_tanh = 3
    silu = 4
    tanh = 5

class Combine(Enum):
    none = 0
    add = 1
    multiply = 2

class Matrix:
    @property
    def memory(self) -> tuple[int, int]: ...  # its address and size
    def look_up(self, ids: int, count: int, output: int, /) -> None: ...

class Watch:
    def __init__(self, dicts: Sequence[dict[Any, Any]], /) -> None: ...
    def holds(self) -> bool: ...

class Place:
    def __init__(self, buffer: int, column: int, stride: int, source: int, /) -> None: ...

class Program:
    widths: list[int]
    def linear(
        self,
        matrix: Matrix,
        activation: Activation,
        x: Place,
        output: Place,
        combine: Combine,
        other: Place | None,
        /,
    ) -> None: ...
    def add_norm(
        self,
        norm: Norm,
        heads: int,
        x: Place,
        output: Place,
        update: Place | None,
        residual: Place | None,
        /,
    ) -> None: ...
    def rotate_heads(self, rotary: Rotary, x: Place, output: Place, /) -> None: ...
    def pick(self, x: Place, output: Place, /) -> None: ...
    def attend(
        self,
        attention: Attention,
        query: Place,
        key: Place,
        value: Place,
        output: Place,
        layout: int,
        /,
    ) -> None: ...
    def run(
        self,
        engine: Engine,
        inputs: Sequence[tuple[int, int]],
        output: int,
        layouts: Sequence[Layout],
        caches: Sequence[Sequence[Cached]],
        positions: int,
        /,
    ) -> None: ...

class Profile:
    linear_operations: float
    linear_seconds: float
    attention_seconds: float
    other_seconds: float

class Engine:
    threads: int
    def __init__(self, instruction_set: str, threads: int, /) -> None: ...
    def profile(self) -> Profile: ...
    def adopt(self, memory: int, size: int, outputs: int, inputs: int, /) -> Matrix: ...
    def pack(
        self,
        weight: int,
        bias: int,
        outputs: int,
        inputs: int,
        bfloat16: bool,
        bits: int,
        outliers: Sequence[int],
        /,
    ) -> Matrix: ...
    def linear(
        self, matrix: Matrix, activation: Activation, x: int, rows: int, output: int, /
    ) -> None: ...
    def add_norm(self, norm: Norm, x: int, update: int, rows: int, output: int, /) -> None: ...
    def rotate_heads(
        self, rotary: Rotary, x: tuple[int, int], rows: int, positions: int, output: int, /
    ) -> None: ...
    def attend(
        self,
        attention: Attention,
        query: tuple[int, int],
        key: tuple[int, int],
        value: tuple[int, int],
        query_rows: int,
        key_rows: int,
        layout: Layout,
        cached: Cached,
        output: int,
        /,
    ) -> None: ...
    def rescore(
        self, matrix: Matrix, table: int, steps: int, x: int, rows: int, count: int, logits: int, /
    ) -> None: ...
    def log_sum_exp(self, logits: int, rows: int, width: int, /) -> list[float]: ...
    def best(
        self, logits: int, rows: int, width: int, count: int, /
    ) -> tuple[list[list[float]], list[list[int]]]: ...
    def product(
        self,
        left: tuple[int, ...],
        right: tuple[int, ...],
        bias: int,
        rows: int,
        columns: int,
        depth: int,
        output: int,
        /,
    ) -> None: ...
    def drop(self, rate: float, seed: int, x: int, count: int, output: int, /) -> None: ...
    def cross_entropy(
        self,
        logits: int,
        targets: int,
        rows: int,
        width: int,
        smoothing: float,
        scale: float,
        losses: int,
        /,
    ) -> None: ...
    def learn_attention(
        self,
        query: tuple[int, int],
        key: tuple[int, int],
        value: tuple[int, int],
        query_rows: int,
        key_rows: int,
        queries: Sequence[int],
        keys: Sequence[int],
        heads: int,
        head_width: int,
        scale: float,
        causal: bool,
        rate: float,
        seed: int,
        output: int,
        gradients: tuple[int, ...],
        /,
    ) -> None: ...
