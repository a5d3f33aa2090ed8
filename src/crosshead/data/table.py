"""Whatever its format, a file is read as a table whose rows come one at a time."""

import datetime
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..errors import CrossheadError, EmptyFileError, OptionError
from .text_file import name_of

Item = TypeVar("Item")

# A file's layout is judged from this much of its beginning.
SAMPLE_ROWS = 200
SAMPLE_CHARACTERS = 2_000_000
NUMBER = re.compile(r"[-+]?[$€£]?\d[\d., ]*(?:[eE][-+]?\d+)?\s?[%€]?|[-+]?[.,]\d+")


class Row(NamedTuple):
    number: int  # where it begins in the file
    cells: dict[str, Any]
    fault: CrossheadError | None = None  # why it could not be read, if the caller would go on


def faulty(number: int, cells: dict[str, Any], error: CrossheadError, goes_on: bool) -> Row:
    if goes_on:
        return Row(number, cells, error)
    raise error


@dataclass
class Table:
    path: Path
    format: str
    columns: list[str]  # unique; one without a name goes by its number
    rows: Iterator[Row]
    unit: str = "line"  # what a row's number counts
    header: list[str] | None = None  # as the file has it
    header_number: int | None = None
    delimiter: str | None = None
    sheet: str | None = None
    count: int | None = None  # of rows, where that is known without reading them
    unwritten: tuple[str, ...] = ()  # columns that are read, but left out of the output
    annotated: tuple[str, ...] = ()  # columns that annotators filled in, where the file says so
    has_byte_order_mark: bool = False
    added_prefix: str = "predicted_"  # of the columns that the output gains
    last_number: int | None = None  # of the file's own rows, if the output gains others
    sample: list[Row] = field(init=False)

    def __post_init__(self) -> None:
        self.sample, self.rows = peek(self.rows)
        if not self.sample:
            raise EmptyFileError(f"{self.name} has no rows of data. Give it some text.")
        keys = (key for row in self.sample for key in row.cells)
        self.columns = list(dict.fromkeys(chain(self.columns, keys)))

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def written(self) -> list[str]:
        """The columns that go to the output."""
        return [column for column in self.columns if column not in self.unwritten]

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def text(self, row: Row, column: str) -> str:
        cell = row.cells.get(column)
        if isinstance(cell, list | dict | bytes):
            raise OptionError(
                "{}: {} holds a {}, not text. Choose another column with {column}.",
                *(self.place(row.number), column, type(cell).__name__),
            )
        return as_text(cell)

    def sampled(self, column: str) -> list[str]:
        """The first cells of a column that are not empty."""
        cells = (as_text(row.cells.get(column)).strip() for row in self.sample)
        return [cell for cell in cells if cell]


def peek(items: Iterable[Item]) -> tuple[list[Item], Iterator[Item]]:
    """Return a sample of the first items, and an iterator over all of them."""
    rest, sample, characters = iter(items), [], 0
    for item in rest:
        sample.append(item)
        characters += len(repr(item))
        if len(sample) == SAMPLE_ROWS or characters > SAMPLE_CHARACTERS:
            break
    return sample, chain(sample, rest)


def as_text(cell: object) -> str:
    """A cell as a person sees it."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return "" if cell is None else str(cell)


def is_number(text: str) -> bool:
    return len(text) < 40 and NUMBER.fullmatch(text.strip()) is not None
