"""Reads a folder of parts, as Spark and Ray write them, as one table."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from ..errors import CrossheadError, EmptyFileError, some_of
from .table import Row, Table

SUFFIXES = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "jsonl"),
    ".csv": "csv",
    ".tsv": "tsv",
}
COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")
ABOUT_THE_DATA = ("README", "LICENSE", "LICENCE")
OpenPart = Callable[[Path, Table | None], Table]  # also given the first part, as a pattern


@dataclass(kw_only=True)
class PartsTable(Table):
    """A row's number is its number in its part, plus the last number of the parts before."""

    parts: Sequence[Path]
    open_part: Callable[[Path], Table]
    begun: list[tuple[int, Path, str]]  # each part so far: the number before it, and its unit

    def part_of(self, number: int) -> tuple[int, Path, str]:
        return self.begun[bisect_left(self.begun, number, key=lambda one: one[0]) - 1]

    def place(self, number: int) -> str:
        before, part, unit = self.part_of(number)
        return f"{part}, {unit} {number - before}"


def parts_in(folder: Path, format: str | None) -> list[Path]:
    """A folder's parts in order: its files of this format, or all if they are of one format.

    Hidden files do not count, nor markers such as _SUCCESS, nor a README or a licence.
    """
    if not folder.is_dir():
        return []
    wanted, parts = SUFFIXES.get(f".{format}".lower()), []
    for path in folder.rglob("*") if wanted or not format else ():
        if path.is_file() and not any(one[0] in "._" for one in path.relative_to(folder).parts):
            found = SUFFIXES.get(path.suffix.lower())
            if Path(path.stem).suffix.lower() in SUFFIXES and format:
                refuse_compressed(path)
            if found and found == (wanted := wanted or found):
                parts.append(path)
            elif not format and path.stem.upper() not in ABOUT_THE_DATA:
                return []
    return sorted(parts, key=in_counting_order)


def refuse_compressed(path: Path) -> None:
    if path.suffix.lower() in COMPRESSED:
        raise CrossheadError(f"{path} is compressed. Unpack it first.")


def in_counting_order(path: Path) -> str:
    """So that part.2 comes before part.10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix())


def partition_of(part: Path) -> dict[str, str | None]:
    """The columns that folders such as year=2024 give to their rows."""
    named = (unquote(name).split("=", 1) for name in part.parent.parts if "=" in name)
    return {key: None if one == "__HIVE_DEFAULT_PARTITION__" else one for key, one in named}


def read_parts(
    folder: Path,
    parts: Sequence[Path],
    open_part: OpenPart,
    columns: Sequence[str] = (),
    count: int | None = None,
) -> PartsTable:
    """Open one part at a time. Give the `columns` and `count` of all, if they are known."""

    def filled(candidates: Iterator[Path], first: Table | None) -> Table | None:
        for part in candidates:
            with suppress(EmptyFileError):
                return open_part(part, first)
        return None

    rest, begun = iter(parts), list[tuple[int, Path, str]]()
    if not (first := filled(rest, None)):
        raise EmptyFileError(f"{folder} has no rows of data. Give it some text.")

    def rows(table: Table | None) -> Iterator[Row]:
        last = 0
        while table:
            if table.format in ("csv", "tsv") and set(table.columns) != set(first.columns):
                raise CrossheadError(
                    f"{table.name} has the columns {some_of(table.columns, 20)}, but {first.name} "
                    f"has {some_of(first.columns, 20)}. Give all parts the same."
                )
            before, keys = last, partition_of(table.path.relative_to(folder))
            begun.append((before, table.path, table.unit))
            for number, cells, fault in table.rows:
                own = cells | {key: one for key, one in keys.items() if key not in cells}
                yield Row(last := before + number, own, fault)
            table = filled(rest, first)

    keys = [key for part in parts for key in partition_of(part.relative_to(folder))]
    names = list(dict.fromkeys([*(columns or first.columns), *keys]))
    return PartsTable(
        *(folder, first.format, names, rows(first), "row"),
        header=first.header and [*first.header, *names[len(first.header) :]],
        delimiter=first.delimiter,
        count=count,
        annotated=first.annotated,
        has_byte_order_mark=first.has_byte_order_mark,
        parts=parts,
        open_part=lambda part: open_part(part, first),
        begun=begun,
    )
