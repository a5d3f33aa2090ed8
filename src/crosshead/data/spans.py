"""Labelled spans of a text, in the shapes that labelling tools write them."""

from typing import Any, NamedTuple

from ..errors import CrossheadError
from .label_cells import unpacked
from .table import as_text

LABEL_KEYS = ("label", "labels", "entity", "entity_group", "type", "tag")


class Span(NamedTuple):
    """A labelled part of a text. Its offsets count in whatever units the tool does."""

    start: int
    end: int
    label: str
    quoted: str | None = None  # its text, where the tool repeats that


def items_of(cell: Any) -> Any:
    content = unpacked(cell)
    if isinstance(content, dict):  # spaCy's annotations, or its one group of spans
        only = next(iter(content.values())) if len(content) == 1 else content
        return content.get("entities", only)
    return content


def spans_of(item: Any) -> list[Span]:
    """A span for each label of an item, and none if the item is no span."""
    quoted = None
    if isinstance(item, dict):
        start, end = (item.get(key, item.get(f"{key}_offset")) for key in ("start", "end"))
        label = next((item[key] for key in LABEL_KEYS if key in item), None)
        quoted = item["text"] if isinstance(item.get("text"), str) else None
    elif isinstance(item, list | tuple) and len(item) >= 3:
        start, end, label = item[:3]
    else:
        return []
    offsets = as_text(start), as_text(end)
    if not all(offset.isdecimal() and len(offset) < 10 for offset in offsets):
        return []
    labels = (as_text(one).strip() for one in (label if isinstance(label, list) else [label]))
    return [Span(int(offsets[0]), int(offsets[1]), one, quoted) for one in labels if one]


def holds_spans(cell: Any) -> bool:
    """Whether a cell has at least one span."""
    items = items_of(cell)
    return isinstance(items, list) and any(map(spans_of, items))


def spans_in(cell: Any) -> list[Span] | None:
    """A cell's spans, or None if it is empty. Raises if it holds something else."""
    items = items_of(cell)
    if items is None or (isinstance(items, str) and not items.strip()):
        return None
    spans = []
    for item in items if isinstance(items, list) else [items]:
        if not (found := spans_of(item)):
            raise CrossheadError(
                f'{str(item)[:60]} is not a span. Give a start, an end and a label: [0, 3, "PER"].'
            )
        if not isinstance(item, dict) or item.get("answer") not in ("reject", "ignore"):
            spans += found
    return spans
