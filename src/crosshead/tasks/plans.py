"""A plan is one input's way to its result, written as if that input had the model to itself.

It is a generator: it prepares units of work and yields them, is sent their outputs, and returns the
result. It may yield again, when what to do next depends on those outputs.
"""

from collections.abc import Generator, Sequence
from itertools import islice
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")
Plan = Generator[Sequence[Any], list[Any], Outcome]


def together(plans: Sequence[Plan[Outcome]]) -> Plan[list[Outcome]]:
    """Many plans as one, so that their units share batches."""
    outcomes: dict[int, Outcome] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(plans)))
    while replies:
        asked = {}
        for index, reply in replies.items():
            try:
                asked[index] = plans[index].send(reply)
            except StopIteration as finished:
                outcomes[index] = finished.value
        units = [unit for own in asked.values() for unit in own]
        outputs = iter((yield units) if units else ())
        replies = {index: list(islice(outputs, len(own))) for index, own in asked.items()}
    return [outcomes[index] for index in range(len(plans))]
