"""One request's work, as the scheduler sees it."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ..decoding import Request
from ..decoding.strategies import Hypothesis
from ..tasks.inputs import characters_in
from ..tasks.plans import Plan, before_each_plan, together
from ..tasks.task import Task, numbered
from .limits import SENTENCE_BYTES, Limits, client_left, require
from .refusals import HUB, Naming, request_error

LONG_CHARACTERS = 8192  # from here, preparing a job's text would hold the models up
MESSAGE_CHARACTERS = 100  # that take as long to prepare as an empty message does

Notify = Callable[[Any], None]
Planning = Callable[[Any], Plan[Any]]  # gives an input's plan
Planner = Callable[[Mapping[str, Any]], Planning]


class Finished(NamedTuple):
    results: list[Any]


class Job:
    """Calls `notify` once, with `Finished` or an exception. Any thread may set `done` to cancel.

    `planner` takes the place of the task's own.
    """

    def __init__(
        self,
        task: Task[Any],
        inputs: list[Any],
        options: dict[str, Any],
        limits: Limits,
        notify: Notify,
        planner: Planner | None = None,
        naming: Naming = HUB,
    ) -> None:
        self.task, self.inputs, self.options, self.notify = task, inputs, options, notify
        size = sum(map(characters_in, inputs)) * len(options.get("labels", "1"))
        size += MESSAGE_CHARACTERS * sum(len(one) for one in inputs if isinstance(one, list))
        self.long = size > LONG_CHARACTERS or "schema" in options  # which may be slow to compile
        self.done = False
        self.units: list[Any] = []  # of the latest round
        self.outputs: Any = None
        self.waiting: deque[tuple[int, Any]] = deque()  # units, with the indices of their outputs
        self.pending = 0  # outputs that have not arrived
        self._limits, self._planner, self._naming = limits, planner or task.planner, naming
        self._sentences = -len(inputs)  # each input has a plan too

    def advance(self) -> None:
        """Once all outputs have arrived, prepare the next units or report the results."""
        if self.done:  # its client left while it waited for the background thread
            return
        watch = before_each_plan.set(self._check)
        try:
            if self.outputs is None:
                self._plan = self._planned()
            with torch.inference_mode():
                units = self._plan.send(self.outputs)
            self.units = [self._adjusted(*numbered_unit) for numbered_unit in enumerate(units)]
        except StopIteration as finished:
            self.done = True
            self.notify(Finished(finished.value))
        except Exception as error:
            self.fail(request_error(self.task, error, self._naming))
        else:
            self.outputs, self.pending = [None] * len(units), len(units)
            self.waiting.extend(enumerate(self.units))
        finally:
            before_each_plan.reset(watch)

    def running(self) -> int:
        return self.pending - len(self.waiting)

    def deliver(self, index: int, output: Any) -> None:
        self.outputs[index] = output
        self.pending -= 1

    def on_step(self, index: int, so_far: Hypothesis) -> None:
        """Called for each token of a unit but its last. A beam search tells of none."""

    def fail(self, error: Exception) -> None:
        if not self.done:
            self.done = True
            self.notify(error)

    def _planned(self) -> Plan[list[Any]]:
        plan = self._planner(self.options)
        return together([numbered(plan(one), index) for index, one in enumerate(self.inputs)])

    def _check(self) -> None:
        if self.done:
            raise client_left()
        self._sentences += 1
        most = self._limits.body_bytes // SENTENCE_BYTES
        problem = f"the limit is {most:,} sentences and lines. Divide them."
        require(self._sentences <= most, self._naming.inputs, problem, 413)

    def _adjusted(self, index: int, unit: Any) -> Any:
        """Apply the server's limits to a checkpoint's default search options too."""
        if not isinstance(unit, Request):
            return unit
        most = min(unit.options.max_new_tokens, self._limits.new_tokens)
        beams = min(unit.options.beams, self._limits.beams)
        return replace(unit, options=replace(unit.options, max_new_tokens=most, beams=beams))


class UnbatchedJob(Job):
    """A job that cannot be divided into units, and so runs whole when it starts."""

    def __init__(
        self, task: Task[Any], work: Callable[[], Any], notify: Notify, naming: Naming = HUB
    ) -> None:
        super().__init__(task, [], {}, Limits(), notify, naming=naming)
        self._work = work

    def _planned(self) -> Plan[list[Any]]:
        yield from ()
        return [self._work()]
