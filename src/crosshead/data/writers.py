"""Writes results as they come: as lines, as a table with columns added, or as an array."""

import csv
import json
import re
import struct
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy

from ..errors import CrossheadError
from .table import Row, Table, as_text, is_number

Fields = Mapping[str, Any]  # a result's
# Takes a row, its result, and whether the row's text was empty.
Write = Callable[[Row, Fields, bool], None]

Hidden = Callable[[Fields], Collection[str]]  # given a result, the fields that get no column
DECIMAL = re.compile(r"[-+]?\d+(?:[. ]\d{3})*([.,])\d+\s?[%€]?")
ERROR = "error"  # the field that says why a row was skipped. It is written for an empty row too.
FORMULA_STARTS = ("=", "+", "-", "@")


def to_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=as_text, allow_nan=False)
    except ValueError:  # JSON has no such numbers: NaN is a missing one, and the others stay text
        written = json.dumps(value, default=as_text)
        return to_json(
            json.loads(written, parse_constant=lambda one: None if one == "NaN" else one)
        )


def added_names(table: Table, fields: Sequence[str]) -> dict[str, str]:
    return free_names(table.columns, fields, table.added_prefix)


def free_names(
    columns: Collection[str], fields: Sequence[str], prefix: str = Table.added_prefix
) -> dict[str, str]:
    """Name a new column for each field, leaving the columns of an earlier run as they are."""
    taken, suffix, number = {column.casefold() for column in columns}, "", 1
    while any(f"{prefix}{field}{suffix}".casefold() in taken for field in fields):
        number += 1
        suffix = f"_{number}"
    return {field: f"{prefix}{field}{suffix}" for field in fields}


def shown(fields: Fields, name: str, empty: bool) -> object:
    return None if empty and name != ERROR else fields[name]


class Cells:
    """A row and its result as flat cells. The first result decides which columns are added."""

    def __init__(self, table: Table, hidden: Hidden) -> None:
        self.table, self.hidden = table, hidden
        self.added: dict[str, str] = {}

    def header(self, fields: Fields) -> list[str]:
        wanted = [one for one in fields if one not in self.hidden(fields)]
        self.added = added_names(self.table, wanted)
        return [*(self.table.header or self.table.written), *self.added.values()]

    def own(self, row: Row) -> list[object]:
        if late := row.cells.keys() - self.table.columns:
            raise CrossheadError(
                f"{self.table.place(row.number)} has the key {min(late)}, which the first rows "
                "lack, so the table has no column for it. Write .jsonl instead."
            )
        cells = (row.cells.get(column) for column in self.table.written)
        return [to_json(cell) if isinstance(cell, list | dict) else cell for cell in cells]

    def predicted(self, fields: Fields, empty: bool) -> list[object]:
        def flat(name: str, value: object) -> object:
            if name in ("labels", "warnings") and isinstance(value, list):
                return ("," if name == "labels" else " ").join(map(str, value))
            return to_json(value) if isinstance(value, list | dict) else value

        return [flat(name, shown(fields, name, empty)) for name in self.added]


def escape_formula(cell: object) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = as_text(cell)
    risky = text.lstrip().startswith(FORMULA_STARTS) and len(text) > 1 and not is_number(text)
    return f"'{text}" if risky else text


def unescaped(row: Row) -> Row:
    """A row of a CSV that we wrote, without the apostrophes that `escape_formula` added."""
    cells = row.cells.items()
    plain = {name: one[1:] for name, one in cells if one and escape_formula(one[1:]) == one}
    return Row(row.number, row.cells | plain)


def has_decimal_commas(table: Table) -> bool:
    """Whether a file with semicolons writes its numbers with commas more often than with points."""
    cells = (cell for column in table.columns for cell in table.sampled(column))
    marks = [found[1] for cell in cells if (found := DECIMAL.fullmatch(cell))]
    return table.delimiter == ";" and marks.count(",") > marks.count(".")


def delimited(stream: TextIO, table: Table, delimiter: str, hidden: Hidden) -> Write:
    cells, writer = Cells(table, hidden), csv.writer(stream, delimiter=delimiter)
    mark = "," if has_decimal_commas(table) else "."

    def local(value: object) -> object:
        return as_text(value).replace(".", mark) if isinstance(value, float) else value

    def write(row: Row, fields: Fields, empty: bool) -> None:
        if not cells.added:
            writer.writerow(map(escape_formula, cells.header(fields)))
        writer.writerow(
            map(escape_formula, [*cells.own(row), *map(local, cells.predicted(fields, empty))])
        )

    return write


def record(table: Table, row: Row, fields: Fields, empty: bool) -> Fields:
    """A table's row comes back with its result; a line of plain text needs only the result."""
    if table.format == "text":
        return fields
    added = added_names(table, list(fields))
    own = {name: cell for name, cell in row.cells.items() if name not in table.unwritten}
    return own | {name: shown(fields, field, empty) for field, name in added.items()}


@contextmanager
def json_array(stream: TextIO, table: Table) -> Iterator[Write]:
    separator = "["

    def write(row: Row, fields: Fields, empty: bool) -> None:
        nonlocal separator
        stream.write(f"{separator}\n{to_json(record(table, row, fields, empty))}")
        separator = ","

    try:
        yield write
    finally:
        stream.write("\n]\n")


@contextmanager
def vectors(path: Path) -> Iterator[Write]:
    """A float32 .npy file. Its header has room for any count, and gets the real one at the end."""
    shape = [0, 0]
    with path.open("wb") as file:

        def write_header() -> None:
            header = {"descr": "<f4", "fortran_order": False, "shape": tuple(shape)}
            numpy.lib.format.write_array_header_1_0(file, header)

        def write(row: Row, fields: Fields, empty: bool) -> None:
            first, shape[:] = shape[0] == 0, (shape[0] + 1, len(fields["vector"]))
            if first:
                write_header()
            file.write(struct.pack(f"<{shape[1]}f", *fields["vector"]))

        try:
            yield write
        finally:
            file.seek(0)
            write_header()
