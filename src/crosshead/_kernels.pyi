"""Types of the extension that kernels/module.cpp builds. Tensors are passed by address."""

from collections.abc import Sequence
from enum import Enum

def instruction_sets() -> list[str]: ...

class Activation(Enum):
    none = 0
    relu = 1
    gelu = 2
    gelu_tanh = 3
    silu = 4
    tanh = 5

class Matrix: ...

class Engine:
    def __init__(self, instruction_set: str, threads: int, /) -> None: ...
    def pack(self, weight: int, bias: int, outputs: int, inputs: int, /) -> Matrix: ...
    def linear(
        self, matrix: Matrix, activation: Activation, x: int, rows: int, output: int, /
    ) -> None: ...
    def add_norm(
        self,
        x: int,
        update: int,
        weight: int,
        bias: int,
        epsilon: float,
        rows: int,
        width: int,
        output: int,
        /,
    ) -> None: ...
    def attend(
        self,
        query: tuple[int, int],
        key: tuple[int, int],
        value: tuple[int, int],
        query_rows: int,
        key_rows: int,
        queries: Sequence[int],
        keys: Sequence[int],
        cache: tuple[int, int, int, int, int, int] | None,
        heads: int,
        head_width: int,
        scale: float,
        causal: bool,
        bias: int,
        reach: int,
        output: int,
        /,
    ) -> None: ...
    def rescore(
        self, matrix: Matrix, table: int, steps: int, x: int, rows: int, count: int, logits: int, /
    ) -> None: ...
    def log_sum_exp(self, logits: int, rows: int, width: int, /) -> list[float]: ...
    def best(
        self, logits: int, rows: int, width: int, count: int, values: int, ids: int, /
    ) -> None: ...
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
