"""Reads Parquet, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import CrossheadError
from .parts import PartsTable, read_parts
from .table import Row, Table

BATCH_ROWS = 1024


def require_pyarrow(path: Path) -> None:
    try:
        import pyarrow.parquet  # noqa: F401
    except ImportError as error:
        raise CrossheadError(f"{path} takes pyarrow. Run: pip install pyarrow") from error


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    require_pyarrow(path)
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
        raise CrossheadError(
            f"{path} cannot be read as Parquet ({error}). Save it again."
        ) from error


def read_parquet(path: Path) -> Table:
    def records() -> Iterator[dict[str, Any]]:
        import pyarrow

        with opened(path) as file:
            schema = pyarrow.schema(map(without_nanoseconds, file.schema_arrow))
            for batch in file.iter_batches(BATCH_ROWS):
                for record in batch.cast(schema, safe=False).to_pylist():
                    # NaN, the one value unequal to itself, is how pandas leaves a cell empty.
                    yield {key: x if x == x else None for key, x in record.items()}

    columns, count = columns_and_count([path])
    rows = (Row(number, record) for number, record in enumerate(records(), start=1))
    return Table(path, "parquet", columns, rows, unit="row", count=count)


def read_parquet_parts(folder: Path, parts: Sequence[Path]) -> PartsTable:
    return read_parts(folder, parts, lambda part, _: read_parquet(part), *columns_and_count(parts))


def columns_and_count(parts: Sequence[Path]) -> tuple[list[str], int]:
    count, columns = 0, dict[str, None]()
    for part in parts:
        with opened(part) as file:
            count += file.metadata.num_rows
            columns |= dict.fromkeys(file.schema_arrow.names)
    return list(columns), count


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
