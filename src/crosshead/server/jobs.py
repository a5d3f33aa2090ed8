"""One request's work, as the scheduler sees it."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ..decoding import Output, Request
from ..decoding.strategies import Hypothesis
from ..errors import CrossheadError, InputError
from ..options import options_of
from ..tasks.generate import Generator
from ..tasks.plans import Plan, before_each_plan, together
from ..tasks.task import Task, characters_in, numbered
from .limits import SENTENCE_BYTES, Limits, RequestError, client_left, require

LONG_CHARACTERS = 8192  # from here, preparing a job's text would hold the models up

Notify = Callable[[Any], None]


class Finished(NamedTuple):
    results: list[Any]


class NewToken(NamedTuple):
    """A generated token and the text that it adds, under the protocol's field names."""

    id: int
    logprob: float
    text: str


class Job:
    """Calls `notify` once, with `Finished` or an exception. Any thread may set `done` to cancel."""

    def __init__(
        self,
        task: Task[Any],
        inputs: list[Any],
        options: dict[str, Any],
        limits: Limits,
        notify: Notify,
    ) -> None:
        self.task, self.inputs, self.options, self.notify = task, inputs, options, notify
        size = sum(map(characters_in, inputs)) * len(options.get("labels", "1"))
        self.long = size > LONG_CHARACTERS or "schema" in options  # which may be slow to compile
        self.done = False
        self.waiting: deque[tuple[int, Any]] = deque()  # units, with the indices of their outputs
        self.pending = 0  # outputs that have not arrived
        self._limits = limits
        self._outputs: Any = None
        self._sentences = -len(inputs)  # each input has a plan too

    def advance(self) -> None:
        """Once all outputs have arrived, prepare the next units or report the results."""
        field, watch = "parameters", before_each_plan.set(self._check)
        try:
            if self._outputs is None:
                self._plan = self._planned()
            field = "inputs"
            with torch.inference_mode():
                units = self._plan.send(self._outputs)
        except StopIteration as finished:
            self.done = True
            self.notify(Finished(finished.value))
        except Exception as error:
            self.fail(request_error(self.task, error, field))
        else:
            self._outputs, self.pending = [None] * len(units), len(units)
            self.waiting.extend(enumerate(map(self._limited, units)))
        finally:
            before_each_plan.reset(watch)

    def running(self) -> int:
        return self.pending - len(self.waiting)

    def deliver(self, index: int, output: Any) -> None:
        self._outputs[index] = output
        self.pending -= 1

    def on_step(self, request: Request, so_far: Hypothesis | Output) -> None:
        """Called after each step of a search."""

    def fail(self, error: Exception) -> None:
        if not self.done:
            self.done = True
            self.notify(error)

    def _planned(self) -> Plan[list[Any]]:
        plan = self.task.planner(self.options)
        return together([numbered(plan(one), index) for index, one in enumerate(self.inputs)])

    def _check(self) -> None:
        if self.done:
            raise client_left()
        self._sentences += 1
        most = self._limits.body_bytes // SENTENCE_BYTES
        problem = f"the limit is {most:,} sentences and lines. Divide them."
        require(self._sentences <= most, "inputs", problem, 413)

    def _limited(self, unit: Any) -> Any:
        """Apply the server's limits to a checkpoint's default search options too."""
        if not isinstance(unit, Request):
            return unit
        most = min(unit.options.max_new_tokens, self._limits.new_tokens)
        beams = min(unit.options.beams, self._limits.beams)
        return replace(unit, options=replace(unit.options, max_new_tokens=most, beams=beams))


class StreamingJob(Job):
    """A job of one prompt that reports each token as it is chosen. It keeps the last in `last`."""

    task: Generator
    last: NewToken
    prompt_tokens = 0
    count = sent = 0  # tokens, and characters
    _total = 0.0

    def on_step(self, request: Request, so_far: Hypothesis | Output) -> None:
        tokens, self.prompt_tokens = so_far.tokens, len(request.source or request.prompt)
        if isinstance(so_far, Output):
            total = so_far.score * max(len(tokens), 1) ** request.options.length_penalty
            self.last = NewToken(tokens[-1] if tokens else 0, total - self._total, "")
            self.count = len(tokens)
        elif tokens:
            text = self.task.settled_text(request, tokens, self.options.get("stop", ()))[
                self.sent :
            ]
            self.notify(NewToken(tokens[-1], so_far.log_probability - self._total, text))
            self.sent, self._total = self.sent + len(text), so_far.log_probability


class UnbatchedJob(Job):
    """A job that cannot be divided into units, and so runs whole when it starts."""

    def __init__(self, task: Task[Any], work: Callable[[], Any], notify: Notify) -> None:
        super().__init__(task, [], {}, Limits(), notify)
        self._work = work

    def _planned(self) -> Plan[list[Any]]:
        yield from ()
        with self.task.predicting():
            return [self._work()]


def request_error(task: Task[Any], error: Exception, field: str) -> Exception:
    """The library's error as a reply, with each option under its name in a request."""
    if not isinstance(error, CrossheadError):
        return error
    if isinstance(error, InputError):
        field, error = f"inputs[{error.index}]", error.problem
    options = options_of(task.declaration.options)
    names = {name: option.http.get("name") for name, option in options.items()}
    message = error.message.spelled(lambda option: names.get(option.name) or option.name)
    return RequestError(422, f"{field}: {message[:1000]}")
