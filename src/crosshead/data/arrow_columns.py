"""Results as columns of Arrow, for Parquet and for Ray."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow

from .table import as_text
from .writers import to_json

LARGEST_INTEGER = 2**63 - 1


def array_of(cells: Sequence[Any], kind: Any) -> Any:
    """A column of this type. One of strings takes anything, and lists and objects as JSON."""
    if kind == pyarrow.string():
        cells = [cell if cell is None else as_string(cell) for cell in cells]
    return pyarrow.array(cells, kind)


def as_string(cell: Any) -> str:
    text = to_json(cell) if isinstance(cell, list | dict) else as_text(cell)
    return text.encode(errors="backslashreplace").decode()


def with_results(
    rows: Any, results: Sequence[Mapping[str, Any]], schema: Any, names: Mapping[str, str]
) -> Any:
    """The table `rows`, with a column for each field of the schema, under the name given for it."""
    integers = [field.name for field in schema if field.type == pyarrow.int64()]
    results = [without_overflow(result, integers) for result in results] if integers else results
    for field in schema:
        cells = [result.get(field.name) for result in results]
        rows = rows.append_column(names[field.name], array_of(cells, field.type))
    return rows


def without_overflow(result: Mapping[str, Any], integers: Sequence[str]) -> Mapping[str, Any]:
    """A model can write any integer, and one row must not stop a job."""
    for name in integers:
        if abs(result.get(name) or 0) > LARGEST_INTEGER:
            warning = f"{name} is {result[name]}, which is too large for its column."
            result = {**result, name: None, "warnings": [*result["warnings"], warning]}
    return result
