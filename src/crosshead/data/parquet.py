"""Reads Parquet, a batch of rows at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import CrossheadError
from .table import Row, Table

BATCH_ROWS = 1024


def read_parquet(path: Path) -> Table:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise CrossheadError(f"Reading {path} takes pyarrow. Run: pip install pyarrow") from error

    def damaged(error: Exception) -> CrossheadError:
        return CrossheadError(f"{path} cannot be read as Parquet ({error}). Save it again.")

    def without_nanoseconds(field: Any) -> Any:  # which Python's times lack
        is_time = pyarrow.types.is_timestamp(field.type)
        return field.with_type(pyarrow.timestamp("us", field.type.tz)) if is_time else field

    def rows(file: Any) -> Iterator[Row]:
        try:
            schema = pyarrow.schema(map(without_nanoseconds, file.schema_arrow))
            batches = (batch.cast(schema, safe=False) for batch in file.iter_batches(BATCH_ROWS))
            records = (one for batch in batches for one in batch.to_pylist())
            for number, record in enumerate(records, start=1):
                # NaN, the one value unequal to itself, is how pandas leaves a cell empty.
                yield Row(number, {key: one if one == one else None for key, one in record.items()})
        except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
            raise damaged(error) from error

    try:
        file = pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise damaged(error) from error
    return Table(path, "parquet", [], rows(file), unit="row", count=file.metadata.num_rows)
