"""The one thread that runs the models. It batches the waiting jobs, and never waits for more."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from ..tasks.task import Task
from .batchers import Batcher, batcher_for
from .jobs import Job
from .metrics import Metrics
from .models import ServedModel


class Scheduler:
    def __init__(self, models: Sequence[ServedModel], metrics: Metrics) -> None:
        self._batchers: dict[Task[Any], Batcher] = {}
        self._labels: dict[Batcher, tuple[str, str]] = {}
        for model in models:
            for name, task in model.tasks.items():
                self._batchers[task] = batcher_for(task)
                self._labels[self._batchers[task]] = model.alias, name
        self._metrics = metrics
        self._arrivals: SimpleQueue[Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="scheduler", daemon=True)
        self._background = ThreadPoolExecutor(1, "long texts")

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._arrivals.put(None)
        self._thread.join()
        self._background.shutdown()

    def submit(self, job: Job) -> None:
        self._arrivals.put(job)

    def _run(self) -> None:
        while True:
            idle = not any(batcher.jobs for batcher in self._batchers.values())
            for _ in range(max(self._arrivals.qsize(), idle)):
                if (job := self._arrivals.get()) is None:
                    return
                self._place(job)
            for batcher in self._batchers.values():
                if batcher.jobs:
                    self._step(batcher)

    def _place(self, job: Job) -> None:
        """Give a job with units to its batcher. A long text is first prepared in the background."""
        if not job.done and not job.pending:
            if job.long:
                self._background.submit(job.advance).add_done_callback(lambda _: self.submit(job))
                return
            job.advance()
        if not job.done:
            self._batchers[job.task].jobs.append(job)

    def _step(self, batcher: Batcher) -> None:
        try:
            units, tokens = batcher.step()
            released = batcher.release()
        except Exception as error:
            return batcher.reset(error)
        for job in released:
            self._place(job)
        if units:
            self._metrics.batches.labels(*self._labels[batcher]).observe(units)
            self._metrics.tokens.labels(*self._labels[batcher]).inc(tokens)
