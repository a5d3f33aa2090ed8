"""The engines compared.

Each module here drives one library, and is imported only by that engine's worker. It offers
`LOADERS`, from a task's name to a function of a workload and a setting that returns a `Runner`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module

from benchmarks.workloads import Workload


@dataclass(frozen=True)
class Setting:
    precision: str
    threads: int  # in all
    batch_size: int = 1
    parallel_batches: int = 1  # these divide the threads among them


@dataclass(frozen=True)
class Runner:
    run: Callable[[list[str]], list[str]]  # text in, text out
    description: str  # the setting, in the library's own words


@dataclass(frozen=True)
class Engine:
    title: str
    module: str
    precision: str
    batches_itself: bool = False
    runs_parallel_batches: bool = False

    def load(self, workload: Workload, setting: Setting) -> Runner:
        loaders = import_module(f"{__name__}.{self.module}").LOADERS
        return loaders[workload.task](workload, setting)


REFERENCE = "transformers"
ENGINES = {
    REFERENCE: Engine("transformers float32", "transformers", "float32"),
    "ctranslate2": Engine("CTranslate2 int8", "ctranslate2", "int8", runs_parallel_batches=True),
    "onnxruntime": Engine("ONNX Runtime int8", "onnxruntime", "int8"),
    "crosshead-float32": Engine("Crosshead float32", "crosshead", "float32", batches_itself=True),
    "crosshead-int8": Engine("Crosshead int8", "crosshead", "int8", batches_itself=True),
}


def engines_for(workload: Workload) -> list[str]:
    return [REFERENCE, workload.peer, "crosshead-float32", "crosshead-int8"]


def in_sorted_batches(
    run: Callable[[list[list[int]]], list[str]], rows: Sequence[list[int]], batch_size: int
) -> list[str]:
    """Run rows of similar length together, to spare padding, and answer in the order given."""
    order = sorted(range(len(rows)), key=lambda index: -len(rows[index]))
    outputs: dict[int, str] = {}
    for start in range(0, len(order), batch_size):
        indices = order[start : start + batch_size]
        outputs.update(zip(indices, run([rows[index] for index in indices]), strict=True))
    return [outputs[index] for index in range(len(rows))]
