"""Chooses the columns of texts and of labels, in a plain table or a labelling tool's export."""

from collections.abc import Sequence
from itertools import chain

from ..data import column_names
from ..data.columns import Inputs, choose, label_column, named, unused
from ..data.exports import LABEL_STUDIO, PRODIGY, is_finished, tool_of
from ..data.label_cells import chosen_in
from ..data.spans import holds_spans
from ..data.table import Row, Table
from ..declarations.classify import CLASSIFY
from .example import FileSpec, nothing_finished


def chosen_columns(table: Table, spec: FileSpec, rows: Sequence[Row]) -> tuple[Inputs, str]:
    """The inputs, and the labels' column. An export is judged by all of its `rows`."""
    if tool := tool_of(table):  # a record may have no key for a label that it lacks
        keys = (key for row in rows for key in row.cells)
        table.columns = list(dict.fromkeys(chain(table.columns, keys)))
    if spec.label_column:
        return spec.inputs(table, CLASSIFY.inputs), label_column(table, spec.label_column, ())
    seen = rows if tool else table.sample
    cells = {column: [row.cells.get(column) for row in seen] for column in unused(table, ())}
    spans = [column for column in cells if any(map(holds_spans, cells[column]))]
    filled = [one for one in cells if one not in spans and any(map(is_filled, cells[one]))]
    by_name = named(table, column_names.LABEL, spans)

    own: list[str] = [column for column in filled if column in table.annotated]
    if tool == PRODIGY:
        own = [str(column) for column in ("accept", "label") if column in filled][:1]
    elif not own and not by_name:
        own = [column for column in filled if column == "cats" and tool]
        structures = [one for one in filled if tool or one == "cats"]
        own = own or [one for one in structures if any(map(chosen_in, cells[one]))]
    inputs = Inputs(table, CLASSIFY.inputs, spec.columns, spec.pair_column, taken=[*own, *spans])
    others = [column for column in filled if column not in inputs.used]
    if spans and not others:
        return inputs, spans[0]  # for the message that says what spans are for
    untouched = tool == LABEL_STUDIO and not any(is_finished(tool, row) for row in rows)
    if tool and (untouched or not others):
        raise nothing_finished(table, "label")
    if own or (tool and len(others) == 1):
        return inputs, choose(table, "label", "label_column", own, others)
    return inputs, label_column(table, None, [*inputs.used, *spans])


def is_filled(cell: object) -> bool:
    return cell not in (None, "", [], {})
