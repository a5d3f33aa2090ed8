"""A plan is a generator that computes one input's result, unaware of batching.

It prepares units of work and yields them, is sent their outputs, and returns the result. It may
yield again, when what to do next depends on those outputs.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")
Plan = Generator[Sequence[Any], list[Any], Outcome]

# Preparing a long document takes seconds. A caller cancels it by raising from this hook.
before_each_plan: ContextVar[Callable[[], None]] = ContextVar("before", default=lambda: None)


def together(plans: Iterable[Plan[Outcome]]) -> Plan[list[Outcome]]:
    """Many plans as one, so that their units share batches. A unit that several yield runs once."""
    outcomes: dict[int, Outcome] = {}
    asking: list[tuple[int, Plan[Outcome], Sequence[Any]]] = []

    def advance(index: int, plan: Plan[Outcome], reply: Any) -> None:
        try:
            asking.append((index, plan, plan.send(reply)))
        except StopIteration as finished:
            outcomes[index] = finished.value

    for index, plan in enumerate(plans):
        before_each_plan.get()()
        advance(index, plan, None)
    while asking:
        asked, asking = asking, []
        units = {id(unit): unit for *_, own in asked for unit in own}
        outputs = dict(zip(units, (yield list(units.values())) if units else (), strict=True))
        for index, plan, own in asked:
            advance(index, plan, [outputs[id(unit)] for unit in own])
    return [outcomes[index] for index in range(len(outcomes))]


def settled(outcome: Outcome) -> Plan[Outcome]:
    """A plan that needs no work."""
    yield from ()
    return outcome
