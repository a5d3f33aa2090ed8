"""What other libraries hand to a task: columns, arrays, tables, and cells that are missing."""

from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any

from ..data.column_names import plain
from ..errors import CrossheadError, InputError, some_of
from ..text.characters import checked

# Inputs are sorted by length within a group, which is all that is held in memory.
GROUP_INPUTS = 1024
GROUP_CHARACTERS = 500_000


def column_of(inputs: Any) -> Any:
    """A table's column of texts, or any other inputs as they are."""
    names = getattr(inputs, "column_names", None)  # Arrow's and datasets'
    names = getattr(inputs, "columns", None) if names is None else names
    if names is None:
        return inputs
    texts = [name for name in names if plain(str(name)) == "text"] or list(names)
    if len(texts) != 1:
        raise CrossheadError(
            f"The table has no column called text. Pass one of its columns: {some_of(names, 20)}."
        )
    return inputs[texts[0]]


def plain_input(given: Any) -> Any:
    """An input in Python's own types, and None if it is missing. A pair's missing text is empty."""
    if isinstance(given, str):
        return given
    if hasattr(given, "as_py"):  # Arrow's
        given = given.as_py()
    elif getattr(given, "ndim", 0):  # a row of an array is a pair, and a cell may hold messages
        given = given.tolist()
        given = tuple(given) if any(isinstance(one, str) for one in given) else given
    if type(given) is tuple:
        return tuple("" if is_missing(one) else one for one in given)
    return None if is_missing(given) else given


def is_missing(cell: Any) -> bool:
    """None, NaN, or pandas' NA."""
    return (
        cell is None
        or type(cell).__name__ == "NAType"
        or (isinstance(cell, float) and cell != cell)
    )


def refuse_numbers(inputs: Iterable[Any]) -> None:
    """Find a cell that is no text now, and not after all the work before it."""
    for index, one in enumerate(inputs if is_held(inputs) else ()):
        if isinstance(one, Number | bytes) and not is_missing(one):
            try:
                checked(one)
            except CrossheadError as error:
                raise InputError(index, error) from None


def is_held(inputs: Iterable[Any]) -> bool:
    """Whether the inputs are in memory, so that reading them twice is cheap and safe."""
    return isinstance(inputs, list | tuple) or hasattr(inputs, "dtype")


def characters_in(one: Any) -> int:
    """Of an input: a text, a pair, or a list of messages."""
    parts = one if isinstance(one, tuple | list) else [getattr(one, "text", one)]
    texts = (part.get("content") if isinstance(part, Mapping) else part for part in parts)
    return sum(len(text) for text in texts if isinstance(text, str))
