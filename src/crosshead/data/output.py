"""Chooses a writer from the output's extension."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ..errors import CrossheadError, OptionError
from . import writers
from .draft import Draft, refuse_to_overwrite
from .parquet import require_pyarrow
from .parts import PartsTable, partition_of
from .table import Row, Table
from .writers import Fields, Hidden, Write

Results = Iterable[tuple[Row, Fields, bool]]  # the arguments of each `Write`
CELL_FORMATS, RECORD_FORMATS = ("csv", "tsv", "xlsx"), ("json", "jsonl", "ndjson")
NOT_WRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".docx", ".pdf", ".npz", ".gz", ".zip")


def output_format(path: Path | None, task: str, as_json: bool, vectors: bool) -> str:
    """The format to write. `vectors` says that the task's results can go in an array."""
    suffix = path.suffix.lower() if path else ""
    suffix = ".parquet" if suffix == ".pq" else suffix
    if suffix in NOT_WRITTEN or (suffix == ".npy" and not vectors):
        raise CrossheadError(
            f"{task} cannot write {suffix}. Choose .txt, .csv, .tsv, .json, .jsonl, .parquet or "
            f".xlsx{', or .npy' if vectors else ''}."
        )
    if as_json and suffix in (".csv", ".tsv", ".xlsx", ".npy", ".parquet"):
        raise OptionError("{json} writes JSON Lines, but the output is {}. Choose one.", suffix)
    known = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx", ".npy", ".parquet")
    if path and suffix == ".parquet":
        require_pyarrow(path)
    return "results" if as_json else suffix[1:] if suffix in known else "text"


@contextmanager
def table_output(
    output: Path, command: str, inputs: Iterable[Path | None]
) -> Iterator[Callable[[Table, Results, Hidden], None]]:
    """Check a table's path before the work. Yields what writes it, whole or not at all."""
    format = output_format(output, command, as_json=False, vectors=False)
    if format in ("text", "parquet"):
        raise OptionError("{output} is a table. End its name in .csv, .tsv, .xlsx or .jsonl.")
    for read in inputs:
        refuse_to_overwrite(read, output)
    draft = Draft(output)

    def write_all(table: Table, results: Results, hidden: Hidden) -> None:
        # A result alone stands for a line of plain text only where no label is beside it.
        table.format = "lines" if table.format == "text" else table.format
        try:
            with writing(draft.path, format, table, str, hidden) as write:
                for row, fields, empty in results:
                    write(row, fields, empty)
            draft.finish()
        except OSError as error:
            raise CrossheadError(f"{error.strerror or error}, while writing {output}.") from error

    try:
        yield write_all
    finally:
        draft.discard()


@contextmanager
def writing(
    path: Path | None,
    format: str,
    table: Table,
    plain: Callable[[Fields], str],
    hidden: Hidden,
    schema: Callable[[], Any] = lambda: None,
) -> Iterator[Write]:
    """Open a writer on the path, or on standard output.

    `plain` gives a result as text, and `schema` the results' types, which Parquet needs.
    """
    if path and format == "parts" and isinstance(table, PartsTable):
        with part_by_part(
            path, table, lambda file, part: writing(file, part.format, part, plain, hidden, schema)
        ) as write:
            yield write
    elif path and format == "parquet":
        from .parquet_writer import parquet_file

        with parquet_file(path, table, schema) as write:
            yield write
    elif path and format == "npy":
        with writers.vectors(path) as write:
            yield write
    elif path and format == "xlsx":
        from .workbook_writer import extended_workbook, new_workbook

        own = table.format == "xlsx" and table.path.suffix.lower() in (".xlsx", ".xlsm")
        with (extended_workbook if own else new_workbook)(path, table, hidden) as write:
            yield write
    else:
        # Without the mark, Excel would read a CSV in the system's own encoding.
        encoding = "utf-8-sig" if table.has_byte_order_mark and format in CELL_FORMATS else "utf-8"
        file = path and path.open("w", encoding=encoding, errors="backslashreplace", newline="")
        with file or nullcontext(sys.stdout) as stream:

            def line(text: str) -> None:
                stream.write(f"{text}\n")

            def source(row: Row) -> dict[str, str]:  # a folder's results mean nothing without it
                return {"file": row.cells["file"]} if table.format == "folder" else {}

            if format in ("csv", "tsv"):
                # A spreadsheet that saved semicolons expects them back.
                comma = ";" if table.delimiter == ";" else ","
                yield writers.delimited(stream, table, comma if format == "csv" else "\t", hidden)
            elif format == "json":
                with writers.json_array(stream, table) as write:
                    yield write
            elif format == "text":
                yield lambda row, fields, empty: line(
                    "\t".join(
                        [*source(row).values(), fields.get("text", "") if empty else plain(fields)]
                    )
                )
            elif format == "results":
                yield lambda row, fields, empty: line(writers.to_json({**source(row), **fields}))
            else:
                yield lambda *given: line(writers.to_json(writers.record(table, *given)))


@contextmanager
def part_by_part(
    folder: Path, table: PartsTable, writer: Callable[[Path, Table], Any]
) -> Iterator[Write]:
    """Write each part of the input to a file of its name in the folder."""
    current: Any = None  # the part, its writer, and the columns that only its folders give

    def write(row: Row, fields: Fields, empty: bool) -> None:
        nonlocal current
        before, part, _ = table.part_of(row.number)
        if not current or current[0] != part:
            stack.close()
            name, own = part.relative_to(table.path), table.open_part(part)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            keys = partition_of(name).keys() - own.columns
            current = part, stack.enter_context(writer(folder / name, own)), keys
        cells = {name: cell for name, cell in row.cells.items() if name not in current[2]}
        current[1](Row(row.number - before, cells), fields, empty)

    with ExitStack() as stack:
        yield write
