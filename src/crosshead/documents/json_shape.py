"""Tells a program's nested messages from a table, since both are saved as .json."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ..data.columns import text_candidates
from ..data.json_records import as_row, records_of
from ..data.reading import read_whole
from ..data.table import Table
from ..errors import CrossheadError


def shape_of(path: Path, encoding: str | None) -> Literal["messages", "either", "table"]:
    """Nested objects are messages, unless they are records that all have a column of text.

    Those, and flat strings by key, could be either.
    """
    content = None
    with suppress(CrossheadError, RecursionError, ValueError):  # the table's reader will say why
        content = json.loads(read_whole(path, encoding))
    if not isinstance(content, dict):
        return "table"
    values = list(content.values())
    if any(isinstance(one, list) and one and isinstance(one[0], dict | list) for one in values):
        return "table" if is_table(path, content) else "messages"
    if not any(isinstance(one, dict) for one in values):
        return "either" if any(isinstance(one, str) for one in values) else "table"
    return "either" if is_table(path, content) else "messages"


def is_table(path: Path, content: dict[str, object]) -> bool:
    try:
        records = records_of(content, str(path))
        table = Table(path, "json", [], (as_row(at, one, "") for at, one in enumerate(records)))
    except CrossheadError:
        return False
    if isinstance(content.get("data"), list) or any(records is one for one in content.values()):
        return True
    columns = text_candidates(table, ["id"], ["text"])
    cells = (row.cells.get(one, {}) for one in columns for row in table.sample)
    is_filled = not any(isinstance(cell, dict | list) for cell in cells)
    return len(columns) == 1 and is_filled and (len(records) > 1 or columns == ["text"])
