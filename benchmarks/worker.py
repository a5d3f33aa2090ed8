"""One engine in a process of its own, so that its memory and its threads are its alone."""

import multiprocessing
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, Self

from benchmarks.engines import Engine, Setting
from benchmarks.machine import peak_memory, resident_memory
from benchmarks.workloads import Workload

IDLE_INTERVAL = 0.05  # seconds
IDLE_ATTEMPTS = 100


class WorkerError(Exception):
    """An engine's process ended before it answered."""


@dataclass(frozen=True)
class Run:
    seconds: float
    outputs: list[Any]
    peak_memory: int  # bytes, since the process began
    floor_memory: int  # of that, what it held once the engine's `floor` was imported
    profile: dict[str, float]  # what the engine's own totals grew by


class Worker:
    """The parent's handle on the process. A call returns only when that is idle again."""

    def __init__(self, engine: Engine, workload: Workload) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would share the parent's pages
        self._connection, far_end = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(far_end, engine, workload), name=engine.title
        )
        self._process.start()
        far_end.close()  # or the worker's death would not end a wait for its answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()
        self._process.join(timeout=10)
        self._process.kill()
        self._process.join()

    def load(self, setting: Setting) -> str:
        """Load the model, and return the engine's description of the setting."""
        return self._ask(setting)

    def run(self, texts: list[str]) -> Run:
        return self._ask(texts)

    def _ask(self, request: Setting | list[str]) -> Any:
        try:
            self._connection.send(request)
            return self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise WorkerError(
                f"{self._process.name} stopped with status {self._process.exitcode}"
            ) from None


def _serve(connection: Connection, engine: Engine, workload: Workload) -> None:
    if engine.floor:
        import_module(engine.floor)
    floor = resident_memory(os.getpid()) if engine.floor else 0
    with suppress(KeyboardInterrupt):
        while (request := _receive(connection)) is not None:
            if isinstance(request, Setting):
                os.environ["RAYON_NUM_THREADS"] = str(request.threads)  # the tokenizers' pool
                runner = engine.load(workload, request)
                answer: str | Run = runner.description
            else:
                calls = [request] if workload.bulk else [[text] for text in request]
                before, start = runner.profile(), time.perf_counter()
                outputs = [output for texts in calls for output in runner.run(texts)]
                seconds = time.perf_counter() - start
                grown = {name: total - before[name] for name, total in runner.profile().items()}
                answer = Run(seconds, outputs, peak_memory(), floor, grown)
            _wait_until_idle()
            connection.send(answer)


def _receive(connection: Connection) -> Setting | list[str] | None:
    try:
        return connection.recv()
    except EOFError:
        return None


def _wait_until_idle() -> None:
    """Thread pools spin for a while after their work, which would slow the next engine."""
    for _ in range(IDLE_ATTEMPTS):
        start = time.process_time()
        time.sleep(IDLE_INTERVAL)
        if time.process_time() - start < IDLE_INTERVAL / 20:
            return
    raise RuntimeError("This engine's threads never go idle. Is OMP_WAIT_POLICY set to active?")
