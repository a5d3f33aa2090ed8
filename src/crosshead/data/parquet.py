"""Reads Parquet, from a file or a folder of parts, a batch of rows at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..errors import CrossheadError
from .table import Row, Table

BATCH_ROWS = 1024
SUFFIXES = (".parquet", ".pq")


def parquet_parts(folder: Path, format: str | None = None) -> list[Path]:
    """In order, if the folder holds nothing else but what Spark and its like leave beside them."""
    if not folder.is_dir() or (format or "parquet").lower() != "parquet":
        return []
    parts = []
    for path in folder.rglob("*"):
        if path.is_file() and not any(one[0] in "._" for one in path.relative_to(folder).parts):
            if path.suffix.lower() in SUFFIXES:
                parts.append(path)
            elif format is None:
                return []
    return sorted(parts, key=in_counting_order)


def in_counting_order(path: Path) -> str:
    """So that part.2 comes before part.10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def read_parquet(path: Path) -> Table:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise CrossheadError(f"Reading {path} takes pyarrow. Run: pip install pyarrow") from error

    parts = parquet_parts(path, "parquet") or [path]

    @contextmanager
    def opened(part: Path) -> Iterator[Any]:
        try:
            with pyarrow.parquet.ParquetFile(part, buffer_size=2**20, pre_buffer=False) as file:
                yield file
        except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
            raise CrossheadError(
                f"{part} cannot be read as Parquet ({error}). Save it again."
            ) from error

    def records() -> Iterator[dict[str, Any]]:
        for part in parts:
            with opened(part) as file:
                schema = pyarrow.schema(map(without_nanoseconds, file.schema_arrow))
                keys = partition_of(part.relative_to(path))
                for batch in file.iter_batches(BATCH_ROWS):
                    for record in batch.cast(schema, safe=False).to_pylist():
                        # NaN, the one value unequal to itself, is how pandas leaves a cell empty.
                        yield {key: x if x == x else None for key, x in record.items()} | keys

    count, columns = 0, dict[str, None]()
    for part in parts:
        with opened(part) as file:
            count += file.metadata.num_rows
            columns |= dict.fromkeys(file.schema_arrow.names)
    rows = (Row(number, record) for number, record in enumerate(records(), start=1))
    return Table(path, "parquet", list(columns), rows, unit="row", count=count)


def partition_of(part: Path) -> dict[str, str | None]:
    """The columns that folders such as year=2024 give to their rows."""
    named = (unquote(name).split("=", 1) for name in part.parent.parts if "=" in name)
    return {key: None if one == "__HIVE_DEFAULT_PARTITION__" else one for key, one in named}


def without_nanoseconds(field: Any) -> Any:
    """The same field in microseconds, the finest that Python's times have, at any depth."""
    import pyarrow

    kind, types = field.type, pyarrow.types
    if types.is_timestamp(kind):
        kind = pyarrow.timestamp("us", kind.tz)
    elif types.is_time64(kind):
        kind = pyarrow.time64("us")
    elif types.is_duration(kind):
        kind = pyarrow.duration("us")
    elif types.is_struct(kind):
        kind = pyarrow.struct(map(without_nanoseconds, kind))
    elif types.is_map(kind):
        kind = pyarrow.map_(*map(without_nanoseconds, (kind.key_field, kind.item_field)))
    elif types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        kind = pyarrow.large_list(without_nanoseconds(kind.value_field))
    return field.with_type(kind)
