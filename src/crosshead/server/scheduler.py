"""The one thread that runs the models. It takes who is there, and waits for no batch to fill."""

import threading
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Any

from ..tasks.task import Task
from .jobs import Job
from .lanes import Lane, lane_for
from .metrics import Metrics
from .models import Served


class Scheduler:
    def __init__(self, models: Sequence[Served], metrics: Metrics) -> None:
        self._lanes: dict[Task[Any], Lane] = {}
        self._labels: dict[Lane, tuple[str, str]] = {}
        for model in models:
            for name, task in model.tasks.items():
                self._lanes[task] = lane_for(task)
                self._labels[self._lanes[task]] = model.alias, name
        self._metrics = metrics
        self._arrivals: SimpleQueue[Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="scheduler", daemon=True)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._arrivals.put(None)
        self._thread.join()

    def submit(self, job: Job) -> None:
        self._arrivals.put(job)

    def _run(self) -> None:
        while True:
            idle = not any(lane.jobs for lane in self._lanes.values())
            for _ in range(max(self._arrivals.qsize(), idle)):
                if (job := self._arrivals.get()) is None:
                    return
                if not job.over:
                    job.begin()
                if not job.over:
                    self._lanes[job.task].jobs.append(job)
            for lane in self._lanes.values():
                if lane.jobs:
                    self._turn(lane)

    def _turn(self, lane: Lane) -> None:
        try:
            units, tokens = lane.turn()
        except Exception as error:
            return lane.reset(error)
        if units:
            self._metrics.batches.labels(*self._labels[lane]).observe(units)
            self._metrics.tokens.labels(*self._labels[lane]).inc(tokens)
