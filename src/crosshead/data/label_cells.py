"""The labels in a cell that a labelling tool wrote as a structure."""

import ast
import json
import re
from typing import Any

from .table import as_text

STRUCTURE = re.compile(r"\[\s*[][({]|\{\s*['\"]")
LEVELS = " > "  # between the steps of a taxonomy's path


def unpacked(cell: Any) -> Any:
    """A cell, or the nested structure that JSON or Python wrote into it."""
    if not isinstance(cell, str) or not STRUCTURE.match(written := cell.strip()):
        return cell
    content = parsed(written)
    return cell if content is None else content


def parsed(written: str) -> Any:
    """What JSON or Python wrote, or None if neither did."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(written)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def chosen_in(cell: Any) -> str | list[str] | None:
    """The labels that a structure gives to its whole text, or None if the cell is no such thing.
    A rating is one text and not a list, since it may be a number to predict."""
    content = unpacked(cell)
    items = content if isinstance(content, list) else [content]
    if not items or not all(isinstance(item, dict) for item in items):
        return None
    labels: list[str] = []
    for item in items:
        if "start" in item or "start_offset" in item:
            return None
        if isinstance(paths := item.get("choices", item.get("taxonomy")), list):
            steps = (path if isinstance(path, list) else [path] for path in paths)
            labels += (LEVELS.join(map(as_text, path)) for path in steps)
        elif len(items) == 1 and item.keys() in ({"rating"}, {"number"}):
            return as_text(*item.values())
        elif item is not content and "label" in item:  # doccano 1.0
            labels.append(as_text(item["label"]))
        elif item is content and all(isinstance(score, int | float) for score in item.values()):
            labels += (as_text(name) for name, score in item.items() if score >= 0.5)  # spaCy
        else:
            return None
    return list(dict.fromkeys(labels))
