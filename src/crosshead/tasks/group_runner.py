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
        waiting: list[Sequence[Any] | CrossheadError] = list(groups(inputs))
        waiting.reverse()
        while waiting:
            if isinstance(group := waiting.pop(), CrossheadError):
                outcomes.append(group)
                continue
            try:
                outcomes += map(fields_of, self._predict(group))
            except InputError as error:
                at, self._stream = error.index - self._answered, None
                if not skips:
                    raise InputError(len(outcomes) + at, error.problem) from error
                # The inputs on each side go on apart, so that none is prepared again and again.
                waiting += filter(None, (group[at + 1 :], error.problem, group[:at]))
        return outcomes

    def close(self) -> None:
        """End the call, which closes its progress bar."""
        if self._stream:
            self._feed.append(self)
            next(self._stream, None)

    def _predict(self, inputs: Sequence[Any]) -> list[Any]:
        if self._stream is None:
            self._feed, self._answered = deque(), 0
            self._stream = self._task.iterate(iter(self._feed.popleft, self), **self._options)
        self._feed += [*inputs, END_OF_GROUP]
        results = list(islice(self._stream, len(inputs)))
        self._answered += len(inputs)
        return results
