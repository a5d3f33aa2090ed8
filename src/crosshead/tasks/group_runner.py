"""Runs a task on one group of inputs after another, and gives a bad input's error in its place."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ..declarations.declaration import Fields, fields_of
from ..errors import CrossheadError, InputError
from .task import END_OF_GROUP, groups

Outcome = Fields | CrossheadError


class GroupRunner:
    """One call of the task serves every group, since it remembers sentences and has one bar."""

    def __init__(self, task: Any, **call_options: Any) -> None:
        self._task, self._options = task, call_options
        self._feed: deque[Any] = deque()
        self._stream: Iterator[Any] | None = None
        self._answered = 0  # by this stream

    def run(self, inputs: Sequence[Any], skips: bool = True) -> list[Outcome]:
        """Without `skips`, the first bad input raises an `InputError`."""
        outcomes: list[Outcome] = []
        for group in groups(inputs):
            faults: dict[int, CrossheadError] = {}
            while True:
                sound = [at for at in range(len(group)) if at not in faults]
                try:
                    found = iter(self._predict([group[at] for at in sound]))
                    break
                except InputError as error:
                    at, self._stream = sound[error.index - self._answered], None
                    if not skips:
                        raise InputError(len(outcomes) + at, error.problem) from error
                    faults[at] = error.problem
            outcomes += [faults.get(at) or fields_of(next(found)) for at in range(len(group))]
        return outcomes

    def close(self) -> None:
        """End the call, which closes its progress bar."""
        if self._stream:
            self._feed.append(self)
            next(self._stream, None)

    def _predict(self, inputs: list[Any]) -> list[Any]:
        if self._stream is None:
            self._feed, self._answered = deque(), 0
            self._stream = self._task.iterate(iter(self._feed.popleft, self), **self._options)
        self._feed += [*inputs, END_OF_GROUP]
        results = list(islice(self._stream, len(inputs)))
        self._answered += len(inputs)
        return results
