"""Find a peer's best setting by climbing from a likely one: a full grid would take too long."""

from dataclasses import replace

from benchmarks.engines import Engine, Setting
from benchmarks.worker import Worker
from benchmarks.workloads import Workload

FIRST_BATCH_SIZE = 32


def calibrate(
    engine: Engine, workload: Workload, threads: int, texts: list[str]
) -> tuple[Setting, dict[Setting, float]]:
    """Return the fastest setting, and the inputs per second of each one tried."""
    precision = workload.precision if engine.precision == "int8" else engine.precision
    variants = [one for one in engine.variants if workload.drafts or "lookup" not in one]
    best = Setting(precision, threads, variant=variants[0])
    largest_batch = len(texts) if workload.bulk and not engine.batches_itself else 1
    splits = [1]
    if engine.runs_parallel_batches:
        splits = [count for count in range(1, threads + 1) if threads % count == 0]
    first_batch = max(min(FIRST_BATCH_SIZE, largest_batch // splits[-1]), 1)
    best = replace(best, batch_size=first_batch, parallel_batches=splits[-1])
    if len(_neighbourhood(best, largest_batch, splits, variants)) == 1:
        return best, {}

    speeds: dict[Setting, float] = {}
    # This worker is not the one timed, so a large batch that loses leaves no mark on peak memory.
    with Worker(engine, workload) as worker:
        while untried := _neighbourhood(best, largest_batch, splits, variants) - speeds.keys():
            for setting in untried:
                worker.load(setting)
                worker.run(texts[:1])
                speeds[setting] = len(texts) / worker.run(texts).seconds
            best = max(speeds, key=speeds.__getitem__)
    return best, speeds


def _neighbourhood(
    setting: Setting, largest_batch: int, splits: list[int], variants: list[str]
) -> set[Setting]:
    sizes = (max(setting.batch_size // 2, 1), min(setting.batch_size * 2, largest_batch))
    return {
        *(replace(setting, batch_size=size) for size in sizes),
        *(replace(setting, parallel_batches=count) for count in splits),
        *(replace(setting, variant=variant) for variant in variants),
    }
