"""Reads examples for classification: a text or a pair, with its labels."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from ..data.column_names import plain
from ..data.columns import find, findings
from ..data.exports import bookkeeping, tool_of
from ..data.label_cells import chosen_in
from ..data.spans import holds_spans
from ..data.table import Row, Table, as_text
from ..declarations.classify import CLASSIFY
from ..errors import CrossheadError, OptionError
from .class_columns import chosen_columns
from .example import Example, FileSpec
from .exported_labels import exported_labels
from .joined_labels import are_joined, joined_parts

JUDGED_ROWS = 100_000  # of a table that is no export, to tell how its labels are written
MARKS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x", "✓"), True)
MARKS |= dict.fromkeys(("0", "0.0", "false", "no", "n", ""), False)


def labelled(table: Table, spec: FileSpec) -> Iterator[Example]:
    """Read an example for each row. A label is a text, a list of them, or None if missing."""
    if len(spec.label_columns) > 1:
        yield from ticked(table, spec)
        return
    tool = tool_of(table)
    rows = list(table.rows if tool else islice(table.rows, JUDGED_ROWS))
    inputs, column = chosen_columns(table, spec, rows)
    spec.record(inputs.columns, inputs.pair, column)
    cells = [row.cells.get(column) for row in rows]
    has_lists = any(isinstance(chosen_in(cell), list) for cell in cells)
    joined = are_joined([one for one in cells if isinstance(one, str)], table, spec.problem)

    def example(row: Row) -> Example:
        cell = row.cells.get(column)
        if holds_spans(cell):
            raise OptionError(
                "{}: {} holds spans, which are for the task tag. Use that, or another "
                "{label_column}.",
                *(table.place(row.number), column),
            )
        label = label_in(cell)
        if isinstance(label, str) and (joined or has_lists):  # a comma then divides nothing
            label = joined_parts(label) if joined and not has_lists else [label]
        return Example(row.number, inputs(row), label)

    if tool and column not in bookkeeping(table):
        yield from exported_labels(table, column, rows, list(map(example, rows)), spec.problem)
    else:
        yield from map(example, chain(rows, table.rows))


def label_in(cell: Any) -> str | list[str] | None:
    if (chosen := chosen_in(cell)) is not None:
        return chosen
    return list(map(as_text, cell)) if isinstance(cell, list) else as_text(cell).strip() or None


def ticked(table: Table, spec: FileSpec) -> Iterator[Example]:
    """Read examples that have a column for each label."""
    inputs = spec.inputs(table, CLASSIFY.inputs)
    columns = [find(table, column, "label_column") for column in spec.label_columns]
    spec.record(inputs.columns, inputs.pair, *columns)
    ranks = [one for one in findings(table) if plain(one).startswith("label next")]
    for row in table.rows:
        labels = [column for column in columns if is_marked(table, row, column)]
        # Blank marks mean "none applies", except in a row that `review` asked to have labelled.
        asked, answered = (any(table.text(row, one) for one in own) for own in (ranks, columns))
        yield Example(row.number, inputs(row), None if asked and not answered else labels)


def is_marked(table: Table, row: Row, column: str) -> bool:
    mark = table.text(row, column).strip()
    if mark.lower() not in MARKS:
        raise CrossheadError(
            f"{table.place(row.number)}: {column} holds {mark[:40]!r}. With several label columns, "
            "each holds 1 where its label applies, and 0 or nothing elsewhere."
        )
    return MARKS[mark.lower()]
