"""One request's work, as the scheduler's thread sees it."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from ..errors import CrossheadError, InputError
from ..search import Output, Request
from ..search.strategies import Hypothesis
from ..tasks.generate import Generator
from ..tasks.plans import Plan, together
from ..tasks.task import Task, numbered
from .limits import RefusalError

# What the library's messages call an option, and what a request calls it.
SPELLINGS = {
    "--to (target=)": "tgt_lang",
    "--from (source=)": "src_lang",
    "The template": "hypothesis_template",
    "Labels of your own": "candidate_labels",
}

Tell = Callable[[Any], None]


class Finished(NamedTuple):
    results: list[Any]


class Written(NamedTuple):
    """A token, with the text that it settles."""

    token: int
    log_probability: float
    text: str


class Job:
    """`tell` gets a `Finished` or an exception, once. Any thread may set `over`, to call it off."""

    def __init__(
        self, task: Task[Any], inputs: list[Any], options: dict[str, Any], tell: Tell
    ) -> None:
        self.task, self.inputs, self.options, self.tell = task, inputs, options, tell
        self.over = False
        self.waiting: deque[tuple[int, Any]] = deque()  # units, with the places of their outputs
        self._outputs: list[Any] = []
        self._missing = 0

    def begin(self) -> None:
        try:
            self._plan = self._planned()
        except Exception as error:
            self.fail(refusal(error, "parameters"))
        else:
            self._advance(None)

    def running(self) -> int:
        return self._missing - len(self.waiting)

    def deliver(self, place: int, output: Any) -> None:
        self._outputs[place] = output
        self._missing -= 1
        if not self._missing and not self.over:
            self._advance(self._outputs)

    def follow(self, request: Request, so_far: Hypothesis | Output) -> None:
        """Is told of each step of a search."""

    def fail(self, error: Exception) -> None:
        if not self.over:
            self.over = True
            self.tell(error)

    def _planned(self) -> Plan[list[Any]]:
        plan = self.task._planner(**self.options)
        return together([numbered(plan(one), index) for index, one in enumerate(self.inputs)])

    def _advance(self, outputs: Any) -> None:
        try:
            units = self._plan.send(outputs)
        except StopIteration as finished:
            self.over = True
            self.tell(Finished(finished.value))
        except Exception as error:
            self.fail(refusal(error, "inputs"))
        else:
            self._outputs, self._missing = [None] * len(units), len(units)
            self.waiting.extend(enumerate(units))


class WritingJob(Job):
    """Of one prompt. It also tells each token as it is chosen, but for the last, which it keeps."""

    task: Generator
    last: Written
    read = 0  # tokens of the prompt
    count = sent = 0  # tokens, and characters
    _total = 0.0

    def follow(self, request: Request, so_far: Hypothesis | Output) -> None:
        tokens, self.read = so_far.tokens, len(request.source or request.prompt)
        if isinstance(so_far, Output):
            total = so_far.score * max(len(tokens), 1) ** request.options.length_penalty
            self.last, self.count = (
                Written(tokens[-1] if tokens else 0, total - self._total, ""),
                len(tokens),
            )
        elif tokens:
            text = self.task._settled(tokens, self.options["stop"])[self.sent :]
            self.tell(Written(tokens[-1], so_far.log_probability - self._total, text))
            self.sent, self._total = self.sent + len(text), so_far.log_probability


class WholeJob(Job):
    """Work that cannot be divided into units, and so is done as it begins."""

    def __init__(self, task: Task[Any], work: Callable[[], Any], tell: Tell) -> None:
        super().__init__(task, [], {}, tell)
        self._work = work

    def _planned(self) -> Plan[list[Any]]:
        yield from ()
        with self.task._predicting():
            return [self._work()]


def refusal(error: Exception, field: str) -> Exception:
    if not isinstance(error, CrossheadError):
        return error
    message = str(error)
    if isinstance(error, InputError):
        field, message = f"inputs[{error.index}]", error.problem
    for theirs, ours in SPELLINGS.items():
        message = message.replace(theirs, ours)
    return RefusalError(422, f"{field}: {message[:1000]}")
