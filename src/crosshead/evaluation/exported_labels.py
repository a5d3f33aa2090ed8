"""Which of the labels in a tool's export count: not those of rows that are unfinished."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ..data.exports import DOCCANO, LABEL_STUDIO, PRODIGY, is_finished, tool_of
from ..data.table import Row, Table, as_text
from ..errors import logger
from .example import UNFINISHED, Example, nothing_finished
from .labels import is_list, parts

FEWEST_UNREACHED = 10  # empty rows at the end of a file, to pass for work not yet done


def exported_labels(
    table: Table, column: str, rows: Sequence[Row], examples: Sequence[Example], problem: str | None
) -> list[Example]:
    """The examples of an export's rows, with no label expected of those that are unfinished."""
    tool = tool_of(table)
    labels = [example.expected for example in examples]
    if tool == PRODIGY:
        accepted = [
            None if is_finished(tool, row) is False else named_options(row, label)
            for row, label in zip(rows, labels, strict=True)
        ]
        labels = yes_or_no(table, rows, examples, accepted) if column == "label" else accepted
    several = problem == "multi_label" if problem else any(map(has_several, labels))
    for at, row in enumerate(rows):
        # A tie between annotators is None, where a control that nobody ticked is absent or blank.
        if tool == LABEL_STUDIO and row.cells.get(column, "") == "" and is_finished(tool, row):
            labels[at] = []
        if labels[at] == [] and not several:  # where every row gets one label, none is no answer
            labels[at] = None
    if not any(labels):
        raise nothing_finished(table, "label")
    if tool == DOCCANO:
        leave_out_unreached(table, rows, labels, "label")
    if tool == DOCCANO and (empty := labels.count([])):
        logger.warning(
            "%s: no label is taken to apply to %d of the rows. doccano writes unfinished rows in "
            "the same way, so export only the approved ones.",
            *(table.name, empty),
        )
    return [
        example._replace(expected=label, detail=UNFINISHED if label is None else None)
        for example, label in zip(examples, labels, strict=True)
    ]


def leave_out_unreached(table: Table, rows: Sequence[Row], cells: list[Any], kind: str) -> None:
    """doccano gives an empty list to the rows that nobody has reached, too. A run of those at the
    end, far longer than any before it, is taken for such rows."""
    runs = [len(list(run)) for is_empty, run in groupby(one == [] for one in cells) if is_empty]
    if cells[-1] == [] and runs[-1] >= max(FEWEST_UNREACHED, 3 * max(runs[:-1], default=0)):
        cells[-runs[-1] :] = [None] * runs[-1]
        logger.warning(
            "%s: from %s %d on no row has a %s, so those are taken as unfinished.",
            *(table.name, table.unit, rows[-runs[-1]].number, kind),
        )


def has_several(label: str | list[str] | None) -> bool:
    return label is not None and is_list(label) and len(parts(label)) > 1


def named_options(row: Row, label: Any) -> Any:
    """Prodigy's `accept` lists the options' ids, and an id that is a number is a poor label."""
    options = row.cells.get("options")
    if not isinstance(label, list) or not isinstance(options, list):
        return label
    numbered = (one for one in options if isinstance(one, dict) and isinstance(one.get("id"), int))
    names = {as_text(one["id"]): as_text(one.get("text")) for one in numbered}
    return [names.get(one) or one for one in label]


def yes_or_no(
    table: Table, rows: Sequence[Row], examples: Sequence[Example], accepted: list[Any]
) -> list[Any]:
    """The labels of Prodigy's rows that each ask whether one label applies."""
    asked = [example.expected for example in examples if example.expected]
    if not asked or not all(isinstance(label, str) for label in asked):
        return accepted
    if len(set(asked)) == 1:  # only then does a rejection say what the text is
        opposite = f"not {asked[0]}"
        logger.info("%s: taking a rejected row's label to be %r.", table.name, opposite)
        rejected = (row.cells.get("answer") == "reject" for row in rows)
        return [opposite if no else label for no, label in zip(rejected, accepted, strict=True)]
    by_text: dict[Any, set[str]] = {}
    for example, label in zip(examples, accepted, strict=True):
        by_text.setdefault(example.input, set()).update(filter(None, [label]))
    if all(len(labels) < 2 for labels in by_text.values()):
        return accepted
    pairs = zip(examples, accepted, strict=True)
    return [label and sorted(by_text[example.input]) for example, label in pairs]
