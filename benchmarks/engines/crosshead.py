"""Crosshead as a user calls it: unsorted inputs, and no tuning."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import crosshead
from benchmarks.engines import Runner, Setting
from benchmarks.workloads import Workload
from crosshead.runtime import decoding, kernels

ANSWERS: dict[str, Callable[[Any], Any]] = {
    "classify": lambda result: result.label,
    "tag": lambda result: [(one.label, one.start, one.text) for one in result.entities],
    "embed": lambda result: result.vector,
}
PROFILE = ("linear_operations", "linear_seconds", "attention_seconds", "other_seconds")


def load(workload: Workload, setting: Setting) -> Runner:
    if not workload.drafts:  # text that is forced to go on repeats itself, which would flatter them
        decoding.DRAFT_ROWS = 0
    task = crosshead.load(
        workload.model,
        workload.task,
        precision=setting.precision,
        threads=setting.threads,
        device="cpu",
        **_options(workload),
    )
    if task.precision != setting.precision:
        raise RuntimeError(
            f"Crosshead was asked for {setting.precision} but runs in {task.precision}. "
            "Are its kernels built?"
        )
    answer = ANSWERS.get(workload.task, lambda result: result.text)

    def run(texts: list[str]) -> list[Any]:
        return [answer(result) for result in task(texts)]

    def profile() -> dict[str, float]:
        totals = task.runtime.engine.profile()
        return {name: getattr(totals, name) for name in PROFILE}

    if setting.precision == "float32":
        return Runner(run, "defaults")
    return Runner(run, f"{kernels.instruction_set()} kernels", profile)


def _options(workload: Workload) -> dict[str, Any]:
    if workload.task in ANSWERS:
        return {}
    own = {
        "translate": {"target": workload.target, "split_sentences": False, "check": False},
        "summarize": {"check": False},  # the peers' output is raw too
        "generate": {"temperature": 0},
        "chat": {"temperature": 0, "system": workload.system},
    }
    return asdict(workload.search) | {"early_stopping": True} | own.get(workload.task, {})
