"""An example, and what the readers of every task's examples share."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..data.column_names import TaskInputs
from ..data.columns import Inputs, choose, find
from ..data.label_cells import parsed
from ..data.table import Row, Table
from ..declarations.declaration import ONE_TEXT
from ..errors import CrossheadError
from .trained_columns import Columns

UNFINISHED = "unfinished"  # the detail of a row that nobody has labelled, as its export shows


class Example(NamedTuple):
    number: int  # its place in the file
    input: Any
    expected: Any
    detail: Any = None  # what only training needs, such as where an answer starts


@dataclass(frozen=True)
class FileSpec:
    """The columns, target file and encoding that the caller gave for a file."""

    columns: Sequence[str] = ()
    pair_column: str | None = None
    label_columns: Sequence[str] = ()
    target_file: Path | None = None
    encoding: str | None = None
    problem: str | None = None  # what the labels mean, if the caller has said
    chosen: Columns = field(default_factory=Columns)  # filled in by the reader

    @property
    def label_column(self) -> str | None:
        if len(self.label_columns) > 1:
            raise CrossheadError("Only classify takes several label columns. Give one.")
        return next(iter(self.label_columns), None)

    def record(self, columns: Sequence[str], pair: str | None, *labels: str) -> None:
        vars(self.chosen).update(vars(Columns(list(columns), pair, list(labels))))

    def inputs(self, table: Table, wanted: TaskInputs = ONE_TEXT) -> Inputs:
        taken = [find(table, column, "label_column") for column in self.label_columns]
        return Inputs(table, wanted, self.columns, self.pair_column, taken=taken)


Read = Callable[[Table, FileSpec], Iterator[Example]]


def answer_column(table: Table, spec: FileSpec, role: str, *guesses: Sequence[str]) -> str:
    if spec.label_column:
        return find(table, spec.label_column, "label_column")
    return choose(table, role, "label_column", *guesses)


def structured(table: Table, row: Row, column: str) -> Any:
    """A cell, or the list or dictionary that JSON or pandas wrote into it."""
    cell = row.cells.get(column)
    if not isinstance(cell, str) or not re.fullmatch(r"(?s)\[([\d'\"{].*)?\]|\{['\"].*\}", cell):
        return cell
    is_numpy = re.match(r"\['[^']*'\s+'|\[\d+\s+\d", cell)  # its form has no commas
    if not is_numpy and (content := parsed(cell)) is not None:
        return content
    if cell[1].isdecimal() and not re.fullmatch(r"[][\d\s]*", cell):  # such as "[1] and [2]"
        return cell
    raise CrossheadError(
        f"{table.place(row.number)}: {column} holds a list that cannot be read. "
        "Save the data as JSON Lines or Parquet."
    )


def nothing_finished(table: Table, wanted: str) -> CrossheadError:
    """The error for an export in which no row has a label, or no row a span."""
    return CrossheadError(
        f"{table.name} has no finished row with a {wanted}. Skipped and rejected rows, drafts and "
        "predictions do not count. Label some rows, submit them, and export again."
    )
