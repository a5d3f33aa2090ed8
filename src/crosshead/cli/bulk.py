"""Runs a task over many inputs, a group at a time, and keeps each group in a journal."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ..data.writers import ERROR, Fields
from ..declarations.declaration import fields_of
from ..errors import CrossheadError, InputError
from ..tasks.generation_task import GenerationTask
from ..tasks.task import END_OF_GROUP, GROUP_CHARACTERS, GROUP_INPUTS, characters_in
from .flags import spell
from .journal import Journal

HELD_CHARACTERS = 5_000_000  # of rows that wait for their results, with all their other columns
GROUP_SECONDS, FASTEST_GROWTH = 10, 8  # a group's results are safe only once it has ended
INPUT_CHARACTERS = 50  # that an input costs as much as, however short it is
FIRST_CHARACTERS = 1000
STEADY_CHARACTERS = {True: 2000, False: 20_000}  # by whether the task writes text


class Item(NamedTuple):
    """An input, or the fault of a row that gives none. `owner` is the caller's own."""

    owner: Any
    place: str
    given: Any = None
    held: int = 0  # characters
    fault: CrossheadError | None = None


class Bulk:
    """With `skips`, a bad input's result has only the field `ERROR`."""

    def __init__(self, model: Any, journal: Journal | None, skips: bool, total: int | None) -> None:
        self._model, self._journal, self._skips, self._total = model, journal, skips, total
        self.resumed = 0
        self._budget = math.inf  # characters in a group
        # Only a quantised result is the same in any group, so only then may the clock size them.
        self._is_timed = bool(journal) and model.runtime.quantised
        if self._is_timed:
            self._budget = FIRST_CHARACTERS
        elif journal and model.device.type == "cpu":
            self._budget = STEADY_CHARACTERS[isinstance(model, GenerationTask)]
        self._feed: deque[Any] = deque()
        self._stream: Iterator[Any] | None = None
        self._fed = 0  # inputs that this stream has answered

    def results(self, items: Iterable[Item]) -> Iterator[tuple[Item, Fields]]:
        rest = iter(items)
        for fields, item in zip(
            self._journal.stored() if self._journal else (), rest, strict=False
        ):
            if ERROR in fields and not self._skips:
                raise CrossheadError(fields[ERROR])
            self.resumed += 1
            yield item, fields
        self._total = self._total and max(self._total - self.resumed, 1)
        for group, is_whole in self._groups(rest):
            began, results = time.monotonic(), self._run(group)
            if self._is_timed:
                speed = sum(map(cost, group)) / max(time.monotonic() - began, 1e-3)
                self._budget = min(speed * GROUP_SECONDS, FASTEST_GROWTH * self._budget)
            if self._journal and (is_whole or self._is_timed):
                self._journal.add(results)
            yield from zip(group, results, strict=True)
        if self._stream:
            self._feed.append(self)
            next(self._stream, None)  # which closes its progress bar

    def _groups(self, items: Iterator[Item]) -> Iterator[tuple[list[Item], bool]]:
        """Each group, and whether it ends where it would in an unbroken run."""
        group: list[Item] = []
        size = held = 0
        try:
            for item in items:
                if item.fault and not self._skips:
                    raise item.fault
                group.append(item)
                size, held = size + cost(item), held + item.held
                is_full = size >= min(self._budget, GROUP_CHARACTERS) or held > HELD_CHARACTERS
                if is_full or len(group) == GROUP_INPUTS:
                    yield group, True
                    group, size, held = [], 0, 0
        except CrossheadError:
            if group:  # the rows before the bad one
                yield group, False
            raise
        if group:
            yield group, True

    def _run(self, group: list[Item]) -> list[Fields]:
        faults = {at: item.fault for at, item in enumerate(group) if item.fault}
        while True:
            sound = [at for at in range(len(group)) if at not in faults]
            try:
                found = iter(self._predict([group[at].given for at in sound]))
                break
            except InputError as error:
                at, self._stream = sound[error.index - self._fed], None
                faults[at] = error.problem.at(group[at].place)
                if not self._skips:
                    raise faults[at] from error
        return [
            {ERROR: faults[at].message.spelled(spell)} if at in faults else fields_of(next(found))
            for at in range(len(group))
        ]

    def _predict(self, inputs: list[Any]) -> list[Any]:
        """One call of the task serves every group, since it remembers sentences and has one bar."""
        if self._stream is None:
            self._feed, self._fed = deque(), 0
            self._stream = self._model.iterate(iter(self._feed.popleft, self), total=self._total)
        self._feed += [*inputs, END_OF_GROUP]
        results = list(islice(self._stream, len(inputs)))
        self._fed += len(inputs)
        return results


def cost(item: Item) -> int:
    return characters_in(item.given) + INPUT_CHARACTERS
