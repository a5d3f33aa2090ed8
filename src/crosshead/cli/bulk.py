"""Runs a task over many inputs, a group at a time, and keeps each group in a journal."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..data.writers import ERROR, Fields
from ..errors import CrossheadError, InputError
from ..tasks.generation_task import GenerationTask
from ..tasks.group_runner import GroupRunner, Outcome
from ..tasks.task import GROUP_CHARACTERS, GROUP_INPUTS, characters_in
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


Group = tuple[list[Item], bool]  # and whether it ends where it would in an unbroken run


class Bulk:
    """With `skips`, a bad input's result has only the field `ERROR`."""

    def __init__(self, model: Any, journal: Journal | None, skips: bool, total: int | None) -> None:
        self._model, self._journal, self._skips, self._total = model, journal, skips, total
        self.resumed = 0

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
        for (group, is_whole), outcomes in self._outcomes(rest):
            results = self._in_place(group, outcomes)
            if self._journal and (is_whole or self._model.runtime.quantised):
                self._journal.add(results)
            yield from zip(group, results, strict=True)

    def _outcomes(self, items: Iterator[Item]) -> Iterator[tuple[Group, Sequence[Outcome]]]:
        """Each group, with the outcomes of its inputs."""
        runner, budget = GroupRunner(self._model, total=self._total), math.inf
        # Only a quantised result is the same in any group, so only then may the clock size them.
        if is_timed := bool(self._journal) and self._model.runtime.quantised:
            budget = FIRST_CHARACTERS
        elif self._journal and self._model.device.type == "cpu":
            budget = steady_budget(self._model)
        for group, is_whole in grouped(items, lambda: budget, self._skips):  # noqa: B023
            began = time.monotonic()
            try:
                outcomes = runner.run(inputs_of(group), self._skips)
            except InputError as error:
                raise error.problem.at(group[error.index].place) from error
            if is_timed:
                speed = sum(map(cost, group)) / max(time.monotonic() - began, 1e-3)
                budget = min(speed * GROUP_SECONDS, FASTEST_GROWTH * budget)
            yield (group, is_whole), outcomes
        runner.close()

    def _in_place(self, group: list[Item], outcomes: Sequence[Outcome]) -> list[Fields]:
        rest, results = iter(outcomes), []
        for item in group:
            outcome = item.fault or next(rest)
            if isinstance(outcome, CrossheadError):
                fault = item.fault or outcome.at(item.place)
                if not self._skips:
                    raise fault
                outcome = {ERROR: fault.message.spelled(spell)}
            results.append(outcome)
        return results


def grouped(items: Iterable[Item], budget: Callable[[], float], skips: bool) -> Iterator[Group]:
    """Groups of about `budget()` characters. The rows before a bad one come before its error."""
    group: list[Item] = []
    size = held = 0
    try:
        for item in items:
            if item.fault and not skips:
                raise item.fault
            group.append(item)
            size, held = size + cost(item), held + item.held
            is_full = size >= min(budget(), GROUP_CHARACTERS) or held > HELD_CHARACTERS
            if is_full or len(group) == GROUP_INPUTS:
                yield group, True
                group, size, held = [], 0, 0
    except CrossheadError:
        if group:
            yield group, False
        raise
    if group:
        yield group, True


def steady_budget(model: Any) -> int:
    return STEADY_CHARACTERS[isinstance(model, GenerationTask)]


def inputs_of(group: list[Item]) -> list[Any]:
    return [item.given for item in group if not item.fault]


def cost(item: Item) -> int:
    return characters_in(item.given) + INPUT_CHARACTERS
