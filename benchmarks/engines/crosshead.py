"""Crosshead as a user calls it: unsorted inputs, and no tuning."""

from collections.abc import Callable
from typing import Any

import crosshead
from benchmarks.engines import Runner, Setting
from benchmarks.workloads import Workload
from crosshead.runtime import kernels


def load_translator(workload: Workload, setting: Setting) -> Runner:
    # Early stopping and the length penalty come from the checkpoint's task_specific_params.
    return _runner(
        workload,
        setting,
        lambda result: result.text,
        target=workload.target,
        split_sentences=False,
        beams=workload.search.beams,
        max_new_tokens=workload.search.max_new_tokens,
    )


def load_classifier(workload: Workload, setting: Setting) -> Runner:
    return _runner(workload, setting, lambda result: result.label)


def _runner(
    workload: Workload, setting: Setting, answer: Callable[[Any], str], **options: object
) -> Runner:
    task = crosshead.load(
        workload.model, task=workload.task, precision=setting.precision, threads=setting.threads
    )
    if task.precision != setting.precision:
        raise RuntimeError(
            f"Crosshead was asked for {setting.precision} but runs in {task.precision}. "
            "Are its kernels built?"
        )

    def run(texts: list[str]) -> list[str]:
        return [answer(result) for result in task(texts, **options)]

    uses_kernels = setting.precision == "int8"
    return Runner(run, f"{kernels.instruction_set()} kernels" if uses_kernels else "defaults")


LOADERS = {"translate": load_translator, "classify": load_classifier}
