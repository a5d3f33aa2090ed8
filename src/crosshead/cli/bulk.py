"""Runs a task over many inputs, a group at a time, and keeps each group in a journal."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..data.writers import ERROR, Fields
from ..errors import CrossheadError, InputError
from ..tasks.generation_task import GenerationTask
from ..tasks.group_runner import GroupRunner, Outcome
from .flags import spell
from .groups import Group, Item, cost, grouped, inputs_of
from .journal import Journal

GROUP_SECONDS, FASTEST_GROWTH = 10, 8  # a group's results are safe only once it has ended
FIRST_CHARACTERS = 1000
WRITING_CHARACTERS, READING_CHARACTERS = 2000, 20_000  # of a group, where no clock may size it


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


def steady_budget(model: Any) -> int:
    return WRITING_CHARACTERS if isinstance(model, GenerationTask) else READING_CHARACTERS
