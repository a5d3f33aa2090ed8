"""Finds the header in a grid of cells: under any title, or not there at all."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from statistics import mode
from typing import Any

from ..errors import CrossheadError, EmptyFileError, Message, logger
from . import column_names
from .column_names import plain
from .table import Row, Table, as_text, faulty, is_number, peek
from .text_file import name_of

Record = tuple[int, Sequence[Any]]  # a line's or row's number, and its cells
TITLE_ROWS = 10  # at most, above a header


def from_grid(
    path: Path,
    records: Iterable[Record],
    expected: Collection[str],
    has_header: bool | None,
    goes_on: bool = False,
    **details: Any,
) -> Table:
    """Make a table of a grid. `expected` are column names that the caller asked for."""
    name, unit = name_of(path), details.get("unit", "line")
    sample, records = peek(from_first_filled(records))
    grid = [(number, texts) for number, cells in sample if any(texts := texts_of(cells))]
    if not grid:
        raise EmptyFileError(f"{name} has no rows of data. Give it some text.")
    known = column_names.ALL | {plain(one) for one in expected if not one.isdigit()}
    top = 0 if has_header is False else first_table_row([texts for _, texts in grid], known)
    (number, first), below = grid[top], [texts for _, texts in grid[top + 1 :]]
    if top:
        logger.info(
            "%s: the table begins at %s %d; what is above it is left out.", name, unit, number
        )
    if has_header is None:
        named = is_named(first, below, known)
        has_header = named or looks_like_header(first, below)
        if not has_header:
            advice = Message("{} seems to have no header; if it has one, say {header:True}.", name)
            logger.info(advice)
        elif not named:
            row = f"{name}: {unit} {number}"
            advice = Message("{} is taken for a header; if it is data, say {header:False}.", row)
            logger.info(advice)

    names = first if has_header else [""] * max(len(first), mode(map(len, below or [first])))
    columns = unique(names)
    header = [as_text(cell) for cell in dict(sample)[number]] if has_header else None
    data = (record for record in records if record[0] >= number + has_header)
    rows = keyed(data, columns, first if has_header else None, f"{name}, {unit}", goes_on)
    details |= {"header": header, "header_number": number if has_header else None}
    return Table(path, columns=columns, rows=rows, **details)


def texts_of(cells: Sequence[Any]) -> list[str]:
    return [as_text(cell).strip() for cell in cells]


def from_first_filled(records: Iterable[Record]) -> Iterator[Record]:
    rest = iter(records)
    first = next((record for record in rest if any(texts_of(record[1]))), None)
    return chain([first] if first else [], rest)


def first_table_row(grid: Sequence[Sequence[str]], known: Collection[str]) -> int:
    """The table's first row. A title, or a line such as "Exported: today", fills fewer cells."""
    filled = [sum(map(bool, row)) for row in grid]
    common_width = mode(reversed(filled))
    for index, row in enumerate(grid[: TITLE_ROWS + 1]):
        named = is_named(row, grid[index + 1 :], known) and not any(map(is_number, row))
        # An index column has no name, but a title stands at the left.
        wide = filled[index] >= min(common_width, 2) or not row[0]
        if named and wide and all(is_preamble(above, filled[index]) for above in grid[:index]):
            return index
        # The upper row of a two-row header groups columns, and the lower one names them.
        if index == 1 and sum(plain(cell) in known for cell in row) >= 2:
            return index
    counts = enumerate(filled[: TITLE_ROWS + 1])
    return next((index for index, count in counts if 2 * count > common_width), 0)


def is_named(row: Sequence[str], below: Sequence[Sequence[str]], known: Collection[str]) -> bool:
    """Whether a row has column names. One that repeats, or is beside a sentence, is a label."""
    names = [index for index, cell in enumerate(row) if plain(cell) in known]
    if len(names) != 1 or plain(row[names[0]]) in ("id", "text", "label"):
        return bool(names)
    (at,) = names
    unknown = (cell for cell in row if plain(cell) not in known)
    sentence = any(len(cell.split()) > 4 and cell[-1] not in "?:)" for cell in unknown)
    repeated = (other[at : at + 1] == row[at : at + 1] and other != row for other in below)
    return not sentence and not any(repeated)


def names_columns(line: str) -> bool:
    """Whether a line has a usual column name among its cells, whichever its separator is."""
    return any(plain(cell.strip('"\r\n')) in column_names.ALL for cell in re.split("[\t,;|]", line))


def is_preamble(row: Sequence[str], header_cells: int) -> bool:
    return sum(map(bool, row)) < header_cells or row[0].endswith(":") or row[0].startswith("#")


def looks_like_header(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """A header is unlike its columns; failing other signs, it is brief and not a sentence."""
    unlike = False
    for index, cell in enumerate(first):
        column = [row[index] for row in below if index < len(row) and row[index]]
        if not cell or not column:
            continue
        numeric = all(map(is_number, column))
        if (is_number(cell) and numeric) or cell in column:
            return False
        unlike = unlike or numeric
    return unlike or all(len(cell.split()) <= 3 and cell[-1:] not in (".", "!") for cell in first)


def unique(names: Sequence[str]) -> list[str]:
    columns: dict[str, None] = {}
    for position, name in enumerate(names, start=1):
        column = name or str(position)
        while column in columns:
            column += f"_{position}"
        columns[column] = None
    return list(columns)


def keyed(
    records: Iterable[Record],
    columns: Sequence[str],
    header: Sequence[str] | None,
    place: str,
    goes_on: bool,
) -> Iterator[Row]:
    """Key each row's cells by column. Empty rows are dropped, except within a single column."""
    gaps: list[int] = []
    for number, cells in records:
        texts = texts_of(cells)
        if not any(texts):
            gaps += [number] * (len(columns) == 1)
            continue
        if len(columns) > 1 and texts == header:  # files joined end to end
            continue
        if any(texts[len(columns) :]):
            error = CrossheadError(
                f"{place} {number}: {len(cells)} cells, but the table has {len(columns)} columns. "
                "Put double quotes round any cell that contains the separator."
            )
            kept = [*cells[: len(columns) - 1], " | ".join(texts[len(columns) - 1 :])]
            row = faulty(number, dict(zip(columns, kept, strict=True)), error, goes_on)
        else:
            row = Row(number, dict.fromkeys(columns, "") | dict(zip(columns, cells, strict=False)))
        if header and len(cells) < len(columns) and any(header[len(cells) :]):
            logger.warning("%s %d has too few cells; the rest are taken as empty.", place, number)
        yield from (Row(gap, {columns[0]: ""}) for gap in gaps)
        gaps = []
        yield row
