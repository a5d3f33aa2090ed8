"""Each step's batch follows from the seed and the step's number, so a run needs no other state."""

from collections.abc import Sequence

import numpy

from ..objectives import Objective
from ..objectives.objective import Unit

ORDER, VARIATION, DROPOUT, VALIDATION = range(4)  # separate streams of random numbers


def generator(seed: int, stream: int, *place: int) -> numpy.random.Generator:
    return numpy.random.default_rng([stream, *place, seed])


class Batches:
    """Every epoch shuffles the units and cuts them into `count` batches of nearly equal tokens."""

    def __init__(self, objective: Objective, units: Sequence[Unit], count: int, seed: int) -> None:
        self.objective, self.units, self.count, self.seed = objective, units, count, seed
        # NumPy 1 would choose 32 bits on Windows, which tokens times batches overflows.
        self._sizes = numpy.array([one.size for one in units], numpy.int64)
        self._pass = -1

    def __getitem__(self, step: int) -> list[Unit]:
        number, index = divmod(step, self.count)
        if number != self._pass:
            self._shuffle(number)
        random = generator(self.seed, VARIATION, step)
        chosen = self._order[self._cuts[index] : self._cuts[index + 1]]
        return [self.objective.augmented(self.units[at], random) for at in chosen]

    def _shuffle(self, number: int) -> None:
        self._pass = number
        self._order = self.objective.order(self.units, generator(self.seed, ORDER, number), True)
        totals = self._sizes[self._order].cumsum()
        places = numpy.arange(self.count + 1, dtype=numpy.int64)
        cuts = totals.searchsorted(totals[-1] * places // self.count, side="right")
        # However long some units are, every batch gets at least one.
        spare = numpy.maximum.accumulate(cuts - places).clip(max=len(self.units) - self.count)
        self._cuts = spare + places


def for_validation(objective: Objective, units: Sequence[Unit], seed: int) -> list[Unit]:
    """The validation units, with fixed masks, shuffled so that any prefix is a fair sample."""
    random = generator(seed, VALIDATION)
    return [objective.augmented(units[at], random) for at in objective.order(units, random, False)]
