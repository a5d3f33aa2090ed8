"""The engines compared.

Each module here drives one library, and is imported only by that engine's worker. It offers
`load`, a function of a workload and a setting that returns a `Runner`.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from benchmarks.machine import instruction_sets
from benchmarks.workloads import Workload


@dataclass(frozen=True)
class Setting:
    precision: str
    threads: int  # in all
    batch_size: int = 1
    parallel_batches: int = 1  # these divide the threads among them
    variant: str = ""  # one of the engine's


@dataclass(frozen=True)
class Runner:
    run: Callable[[list[str]], list[Any]]  # text in, results out
    description: str  # the setting, in the library's own words
    profile: Callable[[], dict[str, float]] = dict  # running totals, where the engine keeps any


@dataclass(frozen=True)
class Engine:
    title: str
    module: str
    precision: str
    batches_itself: bool = False
    runs_parallel_batches: bool = False
    kernels: str = ""
    variants: tuple[str, ...] = ("",)  # ways to run, among which a calibration chooses
    floor: str = ""  # a module whose import is not counted in its memory

    def load(self, workload: Workload, setting: Setting) -> Runner:
        if self.kernels:
            os.environ["CROSSHEAD_KERNELS"] = self.kernels
        return import_module(f"{__name__}.{self.module}").load(workload, setting)


REFERENCE = "transformers"
FLOAT32, INT8 = "crosshead-float32", "crosshead-int8"
LESSER_SETS = {f"crosshead-{name}": name for name in instruction_sets()[1:]}
LLAMA_VARIANTS = tuple(
    attention + draft
    for draft in ("", ", lookup 3", ", lookup 7")
    for attention in ("flash", "plain")
)
ENGINES = {
    REFERENCE: Engine("transformers", "transformers", "float32"),
    "ctranslate2": Engine("CTranslate2", "ctranslate2", "int8", runs_parallel_batches=True),
    "onnxruntime": Engine("ONNX Runtime", "onnxruntime", "int8", runs_parallel_batches=True),
    "openvino": Engine("OpenVINO", "openvino", "int8", runs_parallel_batches=True),
    # Python and NumPy would be no part of llama.cpp's own process.
    "llama.cpp": Engine(
        "llama.cpp",
        "llama",
        "int8",
        batches_itself=True,
        variants=LLAMA_VARIANTS,
        floor="llama_cpp",
    ),
    FLOAT32: Engine("Crosshead float32", "crosshead", "float32", batches_itself=True),
    INT8: Engine("Crosshead int8", "crosshead", "int8", batches_itself=True, floor="torch"),
} | {
    engine: Engine(f"Crosshead {name}", "crosshead", "int8", batches_itself=True, kernels=name)
    for engine, name in LESSER_SETS.items()
}


def engines_for(workload: Workload) -> list[str]:
    engines = [REFERENCE, *workload.peers, INT8]
    engines += [FLOAT32] if workload.times_float32 else []
    return engines + list(LESSER_SETS)


def in_sorted_batches(
    run: Callable[[list[list[int]]], Any],
    rows: Sequence[list[int]],
    batch_size: int,
    apply: Callable[..., Iterable[Any]] = map,
) -> list[Any]:
    """Run rows of similar length together, to spare padding, and answer in the order given."""
    order = sorted(range(len(rows)), key=lambda index: -len(rows[index]))
    starts = range(0, len(order), batch_size)
    batches = [[rows[index] for index in order[start : start + batch_size]] for start in starts]
    outputs = dict(zip(order, (one for own in apply(run, batches) for one in own), strict=True))
    return [outputs[index] for index in range(len(rows))]
