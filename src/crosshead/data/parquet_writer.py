"""Writes Parquet: the input's columns, with their types, and then the results."""

import datetime
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow
import pyarrow.parquet

from ..errors import CrossheadError
from .arrow_columns import array_of, with_results
from .parquet import BATCH_ROWS, opened
from .parts import PartsTable, partition_of
from .table import Row, Table, as_text
from .writers import Cells, Fields, Write, added_names, shown

ROW_GROUP_BYTES = 8 * 2**20
BATCH_CHARACTERS = 5_000_000
# For a column whose first cells have no other classes than these. Any other holds strings.
TYPES: list[tuple[set[type], Any]] = [
    ({bool}, pyarrow.bool_()),
    ({int}, pyarrow.int64()),
    ({int, float}, pyarrow.float64()),
    ({datetime.date}, pyarrow.date32()),
    ({datetime.datetime}, pyarrow.timestamp("us")),
]


class OwnColumns(NamedTuple):
    """The input's part of the output."""

    keep: Callable[[Row], Any]  # what is needed of a row. Raises if it does not fit the columns.
    table: Callable[[list[Any]], Any]  # the next rows, from what was kept of them


@contextmanager
def parquet_file(path: Path, table: Table, result_schema: Callable[[], Any]) -> Iterator[Write]:
    own = copied(table) if table.format == "parquet" else converted(table)
    rows: list[Any] = []
    results: list[Fields] = []
    held: list[Any] = []
    characters, writer = 0, None

    def flush(is_last: bool) -> None:
        nonlocal characters, writer
        if rows:
            schema = result_schema()
            batch = with_results(own.table(rows), results, schema, added_names(table, schema.names))
            metadata = {**(batch.schema.metadata or {}), **(schema.metadata or {})}
            held.append(batch.replace_schema_metadata(metadata))
            rows[:], results[:], characters = [], [], 0
        if held and (is_last or sum(one.nbytes for one in held) >= ROW_GROUP_BYTES):
            group, held[:] = pyarrow.concat_tables(held), []
            writer = writer or stack.enter_context(
                pyarrow.parquet.ParquetWriter(file, group.schema)
            )
            writer.write_table(group)

    def write(row: Row, fields: Fields, empty: bool) -> None:
        nonlocal characters
        rows.append(own.keep(row))
        results.append({name: shown(fields, name, empty) for name in fields})
        characters += sum(len(as_text(cell)) for cell in row.cells.values())
        if len(rows) == BATCH_ROWS or characters > BATCH_CHARACTERS:
            flush(is_last=False)

    with path.open("wb") as file, ExitStack() as stack:
        yield write
        flush(is_last=True)


def copied(table: Table) -> OwnColumns:
    """Parquet's own columns are read again, since Python's values would not keep every type."""
    parts = table.parts if isinstance(table, PartsTable) else [table.path]

    def with_keys(rows: Any, part: Path) -> Any:
        for key, value in partition_of(part.relative_to(table.path)).items():
            if key not in rows.column_names:
                rows = rows.append_column(key, array_of([value] * len(rows), pyarrow.string()))
        return rows

    def joined(*tables: Any) -> Any:
        try:
            return pyarrow.concat_tables(tables, promote_options="permissive")
        except pyarrow.ArrowException as error:
            raise CrossheadError(
                f"The parts of {table.name} differ in their types ({error}). Write a folder."
            ) from error

    def batches() -> Iterator[Any]:
        for part in parts:
            with opened(part) as file:
                for batch in file.iter_batches(BATCH_ROWS):
                    yield with_keys(pyarrow.Table.from_batches([batch]), part)

    waiting, source = pyarrow.table({}), batches()
    for at, part in enumerate(parts):
        with opened(part) as file:
            empty = with_keys(file.schema_arrow.empty_table(), part)
        waiting = joined(waiting, empty).schema.empty_table() if at else empty

    def take(rows: list[Any]) -> Any:
        nonlocal waiting
        while len(waiting) < len(rows):
            waiting = joined(waiting, next(source))
        taken, waiting = waiting.slice(0, len(rows)), waiting.slice(len(rows))
        return taken

    return OwnColumns(lambda row: None, take)


def converted(table: Table) -> OwnColumns:
    """The first rows decide each column's type."""
    cells, kinds = Cells(table, lambda fields: ()), []
    for column in table.written:
        found = {type(row.cells.get(column)) for row in table.sample} - {type(None)}
        fitting = ((classes, kind) for classes, kind in TYPES if found and found <= classes)
        kinds.append(next(fitting, (None, pyarrow.string())))

    def checked(row: Row) -> list[object]:
        own = cells.own(row)
        for name, cell, (classes, kind) in zip(table.written, own, kinds, strict=True):
            if classes and cell is not None:
                is_huge = type(cell) is int and abs(cell) >= 2 ** (53 if float in classes else 63)
                if type(cell) not in classes or is_huge:
                    raise CrossheadError(
                        f"{table.place(row.number)}: {name} is {cell!r:.40}, but the first rows "
                        f"made it a column of {kind}. Write .jsonl instead."
                    )
        return own

    def take(rows: list[Any]) -> Any:
        columns = zip(table.written, zip(*rows, strict=True), kinds, strict=True)
        return pyarrow.table({name: array_of(own, kind) for name, own, (_, kind) in columns})

    return OwnColumns(checked, take)
