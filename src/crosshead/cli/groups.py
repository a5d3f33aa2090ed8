"""Makes items of a bulk run's rows, and groups of the items. It needs no PyTorch."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ..data.columns import QuestionInputs
from ..data.table import as_text
from ..errors import CrossheadError
from ..tasks.inputs import GROUP_CHARACTERS, GROUP_INPUTS, characters_in
from .inputs import RowInputs

HELD_CHARACTERS = 5_000_000  # of rows that wait for their results, with all their other columns
INPUT_CHARACTERS = 50  # that an input costs as much as, however short it is
CELL_OVERHEAD = 100  # characters that a cell takes in memory, however short it is


class Item(NamedTuple):
    """An input, or the fault of a row that gives none. `owner` is the caller's own."""

    owner: Any
    place: str
    given: Any = None
    held: int = 0  # characters
    fault: CrossheadError | None = None


Group = tuple[list[Item], bool]  # and whether it ends where it would in an unbroken run


def items_of(inputs: RowInputs) -> Iterator[Item]:
    """Each item's `owner` is its row, and whether the row's text is empty."""
    own = 1 if isinstance(inputs, QuestionInputs) else 0  # the row's part of a pair
    for row in inputs.table.rows:
        place, given, fault = inputs.table.place(row.number), "", row.fault
        try:
            given = given if fault else inputs(row)  # type: ignore[assignment]
        except CrossheadError as error:
            fault = error
        empty = not (given if isinstance(given, str) else given[own]).strip()
        held = sum(len(as_text(cell)) + CELL_OVERHEAD for cell in row.cells.values())
        yield Item((row, empty), place, given, held, fault)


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


def inputs_of(group: list[Item]) -> list[Any]:
    return [item.given for item in group if not item.fault]


def cost(item: Item) -> int:
    return characters_in(item.given) + INPUT_CHARACTERS
