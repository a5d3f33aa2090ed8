"""Opens a user's file as a table, by its extension or by what the caller says it is."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from ..errors import CrossheadError, OptionError
from .conll import is_conll, read_conll
from .delimited import read_delimited
from .fasttext import is_fasttext, read_fasttext
from .json_records import read_json_records
from .parquet import read_parquet, read_parquet_parts
from .parts import SUFFIXES, parts_in, read_parts, refuse_compressed
from .table import Row, Table, peek
from .text_file import (
    MAX_LINE,
    STANDARD_INPUT,
    has_byte_order_mark,
    name_of,
    opened,
    read_lines,
    strip_newline,
)

FORMATS = {
    **{name: name for name in ("text", "csv", "tsv", "json", "jsonl", "xlsx", "parquet", "conll")},
    **dict.fromkeys(("xlsm", "xlsb", "xls", "ods"), "xlsx"),
    **dict.fromkeys(("conllu", "iob", "iob2", "bio"), "conll"),
    "fasttext": "fasttext",
    "tab": "tsv",
    "ndjson": "jsonl",
    "pq": "parquet",
}
DOCUMENTS = (".pdf", ".doc", ".docx", ".rtf", ".odt")


def open_table(
    path: Path,
    *,
    format: str | None = None,
    default_format: str = "text",
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    expected: Collection[str] = (),
    whole: bool = False,
    goes_on: bool = False,
) -> Table:
    """Open a file as a table. `default_format` holds where the extension says nothing. Plain text
    gives a row for each line or, with `whole`, one row for it all. With `goes_on`, a broken row has
    a `fault` and raises nothing, wherever the next can still be found."""
    if parts := parts_in(path, format):
        if SUFFIXES[parts[0].suffix.lower()] == "parquet":
            return read_parquet_parts(path, parts)

        def open_part(part: Path, first: Table | None) -> Table:
            if SUFFIXES[part.suffix.lower()] == "jsonl":
                return read_json_records(part, encoding, goes_on, is_part=True)
            names = first.header or () if first else expected
            has_header = first.header is not None if first else header
            given: dict[str, Any] = {"encoding": encoding, "sheet": sheet, "goes_on": goes_on}
            return open_table(part, header=has_header, expected=names, **given)

        return read_parts(path, parts, open_part)
    if format is None:
        refuse_compressed(path)
    if format is None and path.suffix.lower() in DOCUMENTS:
        raise CrossheadError(f"{path} is not plain text or a table. Save its text as .txt.")
    if format is not None and format.lower() not in (*FORMATS, "txt"):
        choices = ", ".join(dict.fromkeys(FORMATS.values()))
        raise CrossheadError(f"There is no format {format!r}. Choose from: {choices}.")
    by_extension = FORMATS.get(path.suffix[1:].lower(), default_format)
    stated = bool(format)
    format = FORMATS.get(format.lower(), "text") if format else by_extension
    if sheet is not None and format != "xlsx":
        raise OptionError(
            "{} is not a workbook, so it has no sheets. Leave out {sheet}.", name_of(path)
        )
    if format in ("xlsx", "parquet"):
        if path == STANDARD_INPUT:
            raise OptionError("{} cannot be read from a pipe. Use {input}.", format)
        with opened(path):  # for its message, if the file is missing
            pass
    match format:
        case "xlsx":
            from .workbook import read_workbook

            return read_workbook(path, sheet, expected, header)
        case "parquet":
            return read_parquet(path)
        case "csv" | "tsv":
            sample, lines = peek(read_lines(path, encoding, table=True))
            if not stated and is_fasttext(sample):
                return read_fasttext(path, lines)
            # Someone who gives both columns by number means a table's, which CoNLL's are not.
            is_table = stated or header or sum(map(str.isdecimal, expected)) > 1
            if not is_table and default_format == "conll" and is_conll(sample):
                return read_conll(path, lines)
            table = read_delimited(path, format, lines, expected, header, goes_on)
            table.has_byte_order_mark = has_byte_order_mark(path)
            return table
        case "fasttext":
            return read_fasttext(path, read_lines(path, encoding))
        case "json" | "jsonl":
            return read_json_records(path, encoding, goes_on)
        case "conll":
            return read_conll(path, read_lines(path, encoding))
    texts = [read_whole(path, encoding)] if whole else read_lines(path, encoding)
    return of_texts(path, map(strip_newline, texts))


def of_texts(path: Path, texts: Iterable[str], unit: str = "line") -> Table:
    rows = (Row(number, {"text": text}) for number, text in enumerate(texts, start=1))
    return Table(path, "text", ["text"], rows, unit)


def read_whole(path: Path, encoding: str | None) -> str:
    """Read a file as one text, keeping its line endings so that offsets hold for the file."""
    lines, size = [], 0
    for line in read_lines(path, encoding):
        lines.append(line)
        if (size := size + len(line)) > MAX_LINE:
            raise CrossheadError(f"{name_of(path)} is too long to be one text. Divide it.")
    return "".join(lines)


def rough_count(table: Table) -> int | None:
    """How many rows a progress bar should expect. A cell with line breaks counts for more."""
    if table.count or table.format == "conll" or not os.path.isfile(table.path):
        return table.count
    with opened(table.path) as file:
        breaks = sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b""))
    return max(breaks - (table.header_number or 0), len(table.sample))
