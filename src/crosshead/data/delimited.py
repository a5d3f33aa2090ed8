"""CSV and TSV, with whichever separator and habit of quoting the file turns out to have."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from ..errors import CrossheadError
from . import column_names
from .column_names import plain
from .header import TITLE_ROWS, from_grid
from .table import Table, peek
from .text_file import MAX_LINE, name_of, strip_newline

Line = tuple[int, str]
FENCE = re.compile(r"```(csv|tsv)?\s*")  # round a table that was pasted from Markdown
NO_DELIMITER = "\0"  # for a single column; text never contains it


class Parsed(NamedTuple):
    number: int
    cells: list[str]
    literal: bool = False  # it has a quotation mark that no CSV writer would have left so
    unclosed: bool = False


def read_delimited(
    path: Path,
    format: str,
    source: Iterable[str],
    expected: Collection[str],
    header: bool | None,
    goes_on: bool = False,
) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    lines: Iterator[Line] = enumerate(source, start=1)
    lines = (one for one in lines if not FENCE.fullmatch(one[1]))
    first = next(lines, (1, ""))
    stated = re.match(r'"?sep=(.)"?\1*\r?$', first[1])  # Excel's own note of the separator
    sample, lines = peek(lines if stated else chain([first], lines))
    known = column_names.ALL | {plain(name) for name in expected if not name.isdigit()}
    delimiter = stated[1] if stated else choose_delimiter(sample, format, known)

    # Typed by hand as "text, label", the space is part of the separator.
    filled = (line for _, line in sample if line.strip(f"{delimiter} \r\n"))
    top = next((line for line in filled if delimiter in line), "")
    spaced = delimiter != "\t" and top.count(delimiter) == top.count(f"{delimiter} ") > 0
    # Many TSV files know nothing of quoting, and then a quotation mark is only text.
    parsed = list(parse(sample, delimiter))
    wrapped = any("\n" in cell for one in parsed for cell in one.cells)
    quoted = delimiter != "\t" or wrapped or not any(one.literal for one in parsed)

    def records() -> Iterator[tuple[int, list[str]]]:
        for number, cells, _, unclosed in parse(lines, delimiter, quoted, spaced):
            if unclosed and delimiter != "\t":
                raise CrossheadError(
                    f"{name_of(path)}, line {number}: a quotation mark opens a cell and does not "
                    'close it. Close it, and write any " inside a cell twice.'
                )
            yield number, cells

    separator = delimiter.strip(NO_DELIMITER) or None
    return from_grid(path, records(), expected, header, goes_on, format=format, delimiter=separator)


def parse(
    lines: Iterable[Line], delimiter: str, quoted: bool = True, spaced: bool = False
) -> Iterator[Parsed]:
    """Parse lines into cells. A line with invalid quoting is split as it is, and joins no other."""
    source, returned = iter(lines), deque[Line]()

    def take() -> Line | None:
        return returned.popleft() if returned else next(source, None)

    def reading_on(taken: list[Line]) -> Iterator[str]:
        yield taken[0][1]
        tabs, alike = taken[0][1].count("\t") if delimiter == "\t" else 0, 0
        # After a few lines that are plainly rows, no closing quote would change our mind.
        while alike < 4 and (following := take()):
            alike += 0 < tabs == following[1].count("\t")
            taken.append(following)
            yield following[1]

    while first := take():
        number, line = first
        split = strip_newline(line).split(delimiter)
        split = [cell.lstrip(" ") for cell in split] if spaced else split
        if not quoted or '"' not in line:
            yield Parsed(number, split)
            continue
        taken = [first]
        reader = csv.reader(
            reading_on(taken), delimiter=delimiter, strict=True, skipinitialspace=spaced
        )
        try:
            cells = next(reader)
        except csv.Error:
            cells = []
        # Lines that are each a whole row were not meant as one, though their quotes happen to pair.
        widths = (one.count("\t") + 1 for _, one in taken if one.strip())
        whole_rows = len(taken) > 1 and all(width == len(cells) for width in widths)
        if cells and not (delimiter == "\t" and whole_rows):
            bare = len(cells) == len(split) and any('"' in one and one[0] != '"' for one in split)
            yield Parsed(number, cells, literal=bare and len(taken) == 1)
        else:
            returned.extendleft(reversed(taken[1:]))
            unclosed = len(taken) > 1 or line.count('"') % 2 == 1
            yield Parsed(number, split, literal=not unclosed, unclosed=unclosed)


def choose_delimiter(sample: Sequence[Line], format: str, known: Collection[str]) -> str:
    """The delimiter that gives a header, or else the most rows of one width, except in prose."""
    ranked = []
    for order, delimiter in enumerate("\t,;|" if format == "tsv" else ",\t;|"):
        rows = [one.cells for one in parse(sample, delimiter) if "".join(one.cells).strip()]
        widths = [len(row) for row in rows]
        if max(widths, default=0) < 2:
            continue
        common_width = mode(width for width in widths if width > 1)
        top = widths.index(common_width)
        following = [cell for row in rows for cell in row[1:] if cell]
        spaced = sum(cell[0] == " " for cell in following)
        prose = delimiter != "\t" and spaced > 0.8 * len(following)
        heading = rows[: min(top, TITLE_ROWS) + 1]
        names = [sum(plain(cell) in known for cell in row) * (len(row) > 1) for row in heading]
        named = names[0] > 0 or max(names) > prose
        steady = widths.count(common_width) >= max(0.8 * (len(rows) - top), 2) and top <= TITLE_ROWS
        if named or (widths[0] > 1 and not prose) or (steady and (top == 0 or not prose)):
            regularity = widths.count(common_width) / len(rows)
            ranked.append((named, regularity, not prose, -order, delimiter))
    return max(ranked)[-1] if ranked else NO_DELIMITER
