"""A batcher holds the jobs of one task, and batches their units.

Jobs add units in round-robin order, so a long document shares each batch with later requests.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..decoding import Request
from ..decoding.strategies import Hypothesis
from ..runtime.batching import token_budget
from ..runtime.decoding import Decoding
from ..tasks.encoder_task import EncoderInput
from ..tasks.generation_task import GenerationTask
from ..tasks.task import Task
from .jobs import Job

# A job with nothing running may join a search that is this much over full, so that it never has to
# wait for a long document's outputs to end.
OVERCOMMIT = 1.5
CHUNK = 256  # tokens of a long prompt that are read between two tokens of the others


class BatchItem(NamedTuple):
    job: Job
    position: int  # of its output among the job's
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
        """Remove the jobs that await no output. Returns those of them that are not done."""
        jobs = [job for job in self.jobs if not job.done]
        self.jobs = deque(job for job in jobs if job.pending)
        return [job for job in jobs if not job.pending]

    def reset(self, error: Exception) -> None:
        for job in self.jobs:
            job.fail(error)
        self.release()

    @abstractmethod
    def _work(self) -> tuple[int, int]: ...

    def _take(self, fits: Callable[[Any], bool]) -> Iterator[BatchItem]:
        """Take units round-robin. The first job whose unit does not fit goes first next time."""
        idle = 0
        while idle < len(self.jobs):
            job = self.jobs[0]
            if job.done or not job.waiting:
                idle += 1
            elif fits(job.waiting[0][1]):
                idle = 0
                yield BatchItem(job, *job.waiting.popleft())
            else:
                return
            self.jobs.rotate(-1)


class EncoderBatcher(Batcher):
    def _work(self) -> tuple[int, int]:
        batch: list[BatchItem] = []
        tokens, budget = 0, token_budget(self.task.device)

        def fits(unit: EncoderInput) -> bool:
            return not batch or tokens + len(unit.tokens.ids) <= budget

        for item in self._take(fits):
            batch.append(item)
            tokens += len(item.unit.tokens.ids)
        self._run_batch(batch)
        return len(batch), tokens

    def _run_batch(self, batch: list[BatchItem]) -> None:
        try:
            outputs = list(self.task.run([item.unit for item in batch]))
        except Exception as error:  # retry each unit alone, so that only one job fails
            if len(batch) == 1:
                return batch[0].job.fail(error)
            for item in batch:
                self._run_batch([item])
        else:
            for index, output in outputs:
                batch[index].job.deliver(batch[index].position, output)


class GenerationBatcher(Batcher):
    task: GenerationTask[Any]

    def __init__(self, task: GenerationTask[Any]) -> None:
        super().__init__(task)
        self._search: Decoding | None = None
        self._running: dict[Request, BatchItem] = {}

    def release(self) -> list[Job]:
        released = super().release()
        if not self.jobs and self._search:
            for request in self._running:
                self._search.cancel(request)
            # Later requests may share the prompts that it keeps. The rest of its memory goes.
            self._search, self._running = self._search if self._search.rest() else None, {}
        return released

    def reset(self, error: Exception) -> None:
        self._search, self._running = None, {}  # a step that failed leaves no cache to trust
        super().reset(error)

    def _work(self) -> tuple[int, int]:
        task = self.task
        search = self._search = self._search or Decoding(task.model, task.runtime, chunk=CHUNK)
        for request in [request for request, item in self._running.items() if item.job.done]:
            search.cancel(request)
            del self._running[request]
        tokens = 0
        for item in self._admissions(search):
            search.admit(item.unit)
            self._running[item.unit] = item
            tokens += len(item.unit.source) + len(item.unit.prompt) - 1
        count = len(self._running)
        for request, output in search.step(self._report):
            job, position, _ = self._running.pop(request)
            job.on_step(request, output)
            job.deliver(position, output)
        for request in self._running:
            self._report(request, search.certain(request))
        return count, tokens + count

    def _report(self, request: Request, so_far: Hypothesis) -> None:
        self._running[request].job.on_step(request, so_far)

    def _admissions(self, search: Decoding) -> Iterator[BatchItem]:
        for job in self.jobs:
            if not job.done and job.waiting and not job.running():
                if not search.has_room(job.waiting[0][1], OVERCOMMIT):
                    return
                yield BatchItem(job, *job.waiting.popleft())
        yield from self._take(search.has_room)


def batcher_for(task: Task[Any]) -> Batcher:
    return GenerationBatcher(task) if isinstance(task, GenerationTask) else EncoderBatcher(task)
