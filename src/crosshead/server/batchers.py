"""A lane holds the jobs of one task, and batches their units.

Jobs take turns to put a unit in, so a long document shares each batch with whoever came after it.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..runtime.batching import token_budget
from ..runtime.decoding import Decoding
from ..search import Request
from ..tasks.encoder_task import EncoderInput
from ..tasks.generation_task import GenerationTask
from ..tasks.task import Task
from .jobs import Job

# A job with nothing running may join a search that is this much over full, so that it never has to
# wait for a long document's outputs to end.
OVERDRAFT = 1.5


class Taken(NamedTuple):
    job: Job
    place: int
    unit: Any


class Batcher(ABC):
    def __init__(self, task: Task[Any]) -> None:
        self.task = task
        self.jobs: deque[Job] = deque()

    def step(self) -> tuple[int, int]:
        """Run one batch, or one step. Returns how many units and tokens that was."""
        with self.task.predicting():
            return self._work()

    def release(self) -> list[Job]:
        """Let go of the jobs that wait for nothing here. Returns those that are to go on."""
        jobs = [job for job in self.jobs if not job.over]
        self.jobs = deque(job for job in jobs if job.missing)
        return [job for job in jobs if not job.missing]

    def reset(self, error: Exception) -> None:
        for job in self.jobs:
            job.fail(error)
        self.release()

    @abstractmethod
    def _work(self) -> tuple[int, int]: ...

    def _take(self, fits: Callable[[Any], bool]) -> Iterator[Taken]:
        """The first job whose unit does not fit goes first next time, so none is passed over."""
        idle = 0
        while idle < len(self.jobs):
            job = self.jobs[0]
            if job.over or not job.waiting:
                idle += 1
            elif fits(job.waiting[0][1]):
                idle = 0
                yield Taken(job, *job.waiting.popleft())
            else:
                return
            self.jobs.rotate(-1)


class EncoderBatcher(Batcher):
    def _work(self) -> tuple[int, int]:
        batch: list[Taken] = []
        tokens, budget = 0, token_budget(self.task.device)

        def fits(unit: EncoderInput) -> bool:
            return not batch or tokens + len(unit.tokens.ids) <= budget

        for taken in self._take(fits):
            batch.append(taken)
            tokens += len(taken.unit.tokens.ids)
        self._read(batch)
        return len(batch), tokens

    def _read(self, batch: list[Taken]) -> None:
        try:
            outputs = list(self.task.run([taken.unit for taken in batch]))
        except Exception as error:  # find out whose fault it is, and spare the others
            if len(batch) == 1:
                return batch[0].job.fail(error)
            for taken in batch:
                self._read([taken])
        else:
            for index, output in outputs:
                batch[index].job.deliver(batch[index].place, output)


class GenerationBatcher(Batcher):
    task: GenerationTask

    def __init__(self, task: GenerationTask) -> None:
        super().__init__(task)
        self._search: Decoding | None = None
        self._running: dict[Request, Taken] = {}

    def release(self) -> list[Job]:
        released = super().release()
        if not self.jobs:  # the cache's memory goes too
            self._search, self._running = None, {}
        return released

    def _work(self) -> tuple[int, int]:
        search = self._search = self._search or Decoding(self.task.model, self.task.runtime)
        for request in [request for request, taken in self._running.items() if taken.job.over]:
            search.cancel(request)
            del self._running[request]
        tokens = 0
        for taken in self._admissions(search):
            search.admit(taken.unit)
            self._running[taken.unit] = taken
            tokens += len(taken.unit.source) + len(taken.unit.prompt) - 1
        count = len(self._running)
        for request, output in search.step():
            job, place, _ = self._running.pop(request)
            job.follow(request, output)
            job.deliver(place, output)
        for request, taken in self._running.items():
            taken.job.follow(request, search.certain(request))
        return count, tokens + count

    def _admissions(self, search: Decoding) -> Iterator[Taken]:
        for job in self.jobs:
            if not job.over and job.waiting and not job.running():
                if not search.has_room(job.waiting[0][1], OVERDRAFT):
                    return
                yield Taken(job, *job.waiting.popleft())
        yield from self._take(search.has_room)


def batcher_for(task: Task[Any]) -> Batcher:
    return GenerationBatcher(task) if isinstance(task, GenerationTask) else EncoderBatcher(task)
