"""The columns that a task adds to a table, with their types in Arrow.

They follow from the declaration and never from the results, so every part has the same.
"""

import dataclasses
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import pyarrow

from ..data.writers import ERROR
from .chat import EXTRACT, extraction_schema
from .declaration import Declaration

PLAIN = {bool: pyarrow.bool_(), int: pyarrow.int64(), float: pyarrow.float64()}
JSON_TYPES = {"boolean": bool, "integer": int, "number": float}


def result_schema(task: Declaration, options: Mapping[str, Any], skips: bool) -> Any:
    """With `skips`, the last column says why a row was skipped."""
    hints = get_type_hints(task.result)
    hints |= {name: hints.pop(name) for name in ("truncated", "warnings")}
    types = {name: arrow_type(hint) for name, hint in hints.items()}
    if "vector" in types:
        types["vector"] = pyarrow.list_(pyarrow.float32())
    if task.name == EXTRACT.name:
        properties = extraction_schema(options)["properties"]
        types["fields"] = {name: arrow_type(hint_of(one)) for name, one in properties.items()}
    columns = task.columns(types, options) if task.columns else types
    return pyarrow.schema({**columns, **({ERROR: pyarrow.string()} if skips else {})})


def arrow_type(hint: Any) -> Any:
    """Whatever has no type of its own is a string, which can hold JSON."""
    origin, given = get_origin(hint), [one for one in get_args(hint) if one is not NoneType]
    if origin in (Union, UnionType) and len(given) == 1:
        return arrow_type(given[0])
    if origin is list:
        return pyarrow.list_(arrow_type(given[0]))
    if origin is dict and given[1] in PLAIN:
        return pyarrow.map_(*map(arrow_type, given))
    if dataclasses.is_dataclass(hint):
        return pyarrow.struct({name: arrow_type(x) for name, x in get_type_hints(hint).items()})
    return PLAIN.get(hint, pyarrow.string())


def hint_of(schema: Any) -> Any:
    """The Python type of a property in a JSON Schema."""
    named = schema.get("type") if isinstance(schema, Mapping) else None
    names = set(named if isinstance(named, list) else [named]) - {"null"}
    if names == {"array"} and schema.get("items") == {"type": "string"}:
        return list[str]
    return JSON_TYPES.get(str(names.pop()), str) if len(names) == 1 else str
