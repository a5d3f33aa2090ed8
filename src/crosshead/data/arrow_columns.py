"""Results as columns of Arrow, for Parquet and for Ray."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow

from .table import as_text
from .writers import to_json

LARGEST = {pyarrow.int64(): 2**63 - 1, pyarrow.float64(): sys.float_info.max}


def array_of(cells: Sequence[Any], kind: Any) -> Any:
    """A column of this type. One of strings takes anything, and lists and objects as JSON."""
    if kind == pyarrow.string():
        cells = [cell if cell is None else as_string(cell) for cell in cells]
    elif kind == pyarrow.float64():  # Arrow refuses an integer that it would have to round
        cells = [cell if cell is None else float(cell) for cell in cells]
    return pyarrow.array(cells, kind)


def as_string(cell: Any) -> str:
    text = to_json(cell) if isinstance(cell, list | dict) else as_text(cell)
    return text.encode(errors="backslashreplace").decode()


def with_results(
    rows: Any, results: Sequence[Mapping[str, Any]], schema: Any, names: Mapping[str, str]
) -> Any:
    """The table `rows`, with a column for each field of the schema, under the name given for it."""
    numbers = {field.name: LARGEST[field.type] for field in schema if field.type in LARGEST}
    results = [without_overflow(result, numbers) for result in results]
    for field in schema:
        cells = [result.get(field.name) for result in results]
        rows = rows.append_column(names[field.name], array_of(cells, field.type))
    return rows


def without_overflow(result: Mapping[str, Any], numbers: Mapping[str, float]) -> Mapping[str, Any]:
    """A model can write any number, and one row must not stop a job."""
    for name, largest in numbers.items():
        if isinstance(result.get(name), int) and abs(result[name]) > largest:
            warning = f"{name} is {result[name]}, which is too large for its column."
            result = {**result, name: None, "warnings": [*result["warnings"], warning]}
    return result
