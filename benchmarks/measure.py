"""Time one workload on several engines."""

import statistics
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmarks.cache import converted_folder
from benchmarks.calibrate import calibrate
from benchmarks.engines import ENGINES, REFERENCE, Setting
from benchmarks.worker import Run, Worker
from benchmarks.workloads import Workload

UNTUNED_BATCH_SIZE = 32


@dataclass(frozen=True)
class Sample:
    texts: list[str]
    references: list[str]
    spare: list[str]  # as many other inputs of the same kind, for all that is not timed
    folder: Path


@dataclass(frozen=True)
class Result:
    inputs_per_second: float  # the median of the rounds
    rounds: list[float]  # inputs per second in each
    quality: float | None  # None if the workload has no references
    likeness: float | None  # None if transformers did not run
    profile: dict[str, float]  # over all rounds
    peak_memory: int  # bytes
    floor_memory: int
    setting: str
    calibration: list[dict[str, Any]]  # every setting tried, with its speed


def measure(
    workload: Workload, sample: Sample, engines: list[str], rounds: int, threads: int
) -> dict[str, Result]:
    for peer in set(workload.peers) & set(engines):
        ensure_converted(workload, peer, sample.folder)

    once = () if workload.times_float32 else (REFERENCE,)
    workers, descriptions, trials = {}, {}, {}
    runs: dict[str, list[Run]] = {name: [] for name in engines}
    with ExitStack() as stack:
        for name in engines:
            _progress(workload, f"preparing {name}")
            if name in once:
                setting, trials[name] = Setting("float32", threads, UNTUNED_BATCH_SIZE), {}
            else:
                texts = _calibration_texts(workload, name, sample.spare)
                setting, trials[name] = calibrate(ENGINES[name], workload, threads, texts)
            workers[name] = stack.enter_context(Worker(ENGINES[name], workload))
            descriptions[name] = workers[name].load(setting)
            if name not in once:
                workers[name].run(_share(sample.spare, 8))  # the warm-up
        for number in range(rounds):
            _progress(workload, f"round {number + 1} of {rounds}")
            first = number % len(engines)  # so that drift in the machine's speed favours none
            for name in engines[first:] + engines[:first]:
                if name not in once or not runs[name]:
                    runs[name].append(workers[name].run(sample.texts))

    expected = runs[REFERENCE][-1].outputs if REFERENCE in runs else None
    results = {}
    for name in engines:
        speeds = [len(sample.texts) / run.seconds for run in runs[name]]
        last, quality = runs[name][-1], workload.quality
        profile = {part: sum(run.profile[part] for run in runs[name]) for part in last.profile}
        results[name] = Result(
            inputs_per_second=statistics.median(speeds),
            rounds=speeds,
            quality=quality.score(last.outputs, sample.references) if quality else None,
            likeness=workload.likeness.score(last.outputs, expected) if expected else None,
            profile=profile | {"seconds": sum(run.seconds for run in runs[name])},
            peak_memory=last.peak_memory,
            floor_memory=last.floor_memory,
            setting=descriptions[name],
            calibration=[
                asdict(setting) | {"inputs_per_second": speed}
                for setting, speed in trials[name].items()
            ],
        )
    return results


def ensure_converted(workload: Workload, peer: str, data: Path) -> None:
    if not converted_folder(workload, peer).exists():
        _progress(workload, f"converting for {peer}")
        command = [sys.executable, "-m", "benchmarks.convert", workload.name, peer, str(data)]
        subprocess.run(command, stdout=sys.stderr, check=True)


def _calibration_texts(workload: Workload, engine: str, spare: list[str]) -> list[str]:
    # The best batch size depends on how many inputs there are to sort, so the dedicated peer
    # gets as many as are timed. transformers is too slow for that.
    if not workload.bulk:
        return _share(spare, 4)
    return spare if engine in workload.peers else _share(spare, 3)


def _share(texts: list[str], divisor: int) -> list[str]:
    return texts[: max(len(texts) // divisor, 1)]


def _progress(workload: Workload, message: str) -> None:
    print(f"{workload.name}: {message}", file=sys.stderr)
