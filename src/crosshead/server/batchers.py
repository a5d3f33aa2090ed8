"""A batcher holds the jobs of one task, and batches their units.

Jobs add units in round-robin order, so a long document shares each batch with later requests.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ..decoding import Request
from ..decoding.options import Ids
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


class Lane:
    """One search, and the units in it."""

    def __init__(self, task: GenerationTask[Any]) -> None:
        self.task, self.search = task, Decoding(task.model, task.runtime, chunk=CHUNK)
        self.running: dict[Request, BatchItem] = {}
        self._reported: dict[Request, Ids] = {}

    def admit(self, item: BatchItem, replay: Ids = ()) -> None:
        request = replace(item.unit, replay=replay) if replay else item.unit
        self.search.admit(request)
        self.running[request], self._reported[request] = item, replay

    def drop_cancelled(self) -> None:
        for request in [request for request, item in self.running.items() if item.job.done]:
            self.search.cancel(request)
            del self.running[request], self._reported[request]

    def step(self) -> None:
        for request, output in self.search.step(self._report):
            job, position, _ = self.running.pop(request)
            del self._reported[request]
            job.deliver(position, output)
        for request in self.running:
            self._report(request, self.search.certain(request))

    def halves(self, error: Exception) -> list["Lane"]:
        """After a failed step: new lanes that each go on with half of the jobs, from where they
        were. A job that fails alone is the cause, and only it is told."""
        jobs = list(dict.fromkeys(item.job for item in self.running.values()))
        if len(jobs) == 1:
            jobs.pop().fail(error)
        first, lanes = set(jobs[::2]), [Lane(self.task) for _ in jobs[:2]]
        for request, item in self.running.items() if lanes else ():
            lanes[item.job not in first].admit(item, self._reported[request])
        return lanes

    def _report(self, request: Request, so_far: Hypothesis) -> None:
        if len(so_far.tokens) > len(self._reported[request]):
            job, position, _ = self.running[request]
            job.on_step(position, so_far)
            self._reported[request] = so_far.tokens


class GenerationBatcher(Batcher):
    task: GenerationTask[Any]

    def __init__(self, task: GenerationTask[Any]) -> None:
        super().__init__(task)
        self._lane: Lane | None = None  # that new units join
        self._retries: list[Lane] = []  # of the units that were in a step that failed

    def release(self) -> list[Job]:
        released = super().release()
        if not self.jobs:
            self._retries = []
        if not self.jobs and self._lane:
            self._lane.drop_cancelled()
            # Later requests may share the prompts that it keeps. The rest of its memory goes.
            self._lane = self._lane if self._lane.search.rest() else None
        return released

    def reset(self, error: Exception) -> None:
        self._lane, self._retries = None, []
        super().reset(error)

    def _work(self) -> tuple[int, int]:
        main = self._lane = self._lane or Lane(self.task)
        lanes, self._retries, tokens = [main, *self._retries], [], 0
        for lane in lanes:
            lane.drop_cancelled()
        for item in self._admissions(main.search, 1 / len(lanes) ** 2):  # retries hold memory too
            main.admit(item)
            tokens += len(item.unit.source) + len(item.unit.prompt) - 1
        count = sum(len(lane.running) for lane in lanes)
        for lane in lanes:
            try:
                lane.step()
            except Exception as error:  # which leaves no cache to trust
                self._lane = None if lane is main else self._lane
                self._retries += lane.halves(error)
            else:
                self._retries += [lane] if lane.running and lane is not main else []
        return count, tokens + count

    def _admissions(self, search: Decoding, share: float) -> Iterator[BatchItem]:
        for job in self.jobs:
            if not job.done and job.waiting and not job.running():
                if not search.has_room(job.waiting[0][1], share * OVERCOMMIT):
                    return
                yield BatchItem(job, *job.waiting.popleft())
        yield from self._take(partial(search.has_room, share=share))


def batcher_for(task: Task[Any]) -> Batcher:
    return GenerationBatcher(task) if isinstance(task, GenerationTask) else EncoderBatcher(task)
