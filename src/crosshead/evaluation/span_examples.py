"""Reads texts with labelled spans as examples for tagging."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..data import column_names
from ..data.columns import find, named, text_column
from ..data.exports import DOCCANO, is_finished, tool_of
from ..data.span_tags import CODE_POINTS, UTF_16, countings, readings, word_bounds
from ..data.spans import Span, spans_in
from ..data.table import Row, Table
from ..errors import CrossheadError, logger, some_of
from ..text.words import Marked
from .example import UNFINISHED, Example, FileSpec, answer_column, nothing_finished
from .exported_labels import leave_out_unreached


def spanned(table: Table, spec: FileSpec, columns: Sequence[str]) -> Iterator[Example]:
    """Read an example for each row. `columns` are those that hold spans."""
    if len(spec.columns) > 1:
        raise CrossheadError("Spans count from the start of one text. Give one column of text.")
    given = [find(table, column, "column") for column in spec.columns]
    # A model trained on CoNLL asks for `tokens`, which Prodigy and spaCy list beside the text.
    given = [column for column in given if column != "tokens" or "text" not in table.columns]
    source = given[0] if given else text_column(table, [*columns, *table.annotated], {"text"})
    usual = (named(table, names) for names in ({"entities", "ents"}, column_names.TAGS))
    guesses = ([one for one in guess if one in columns] for guess in (table.annotated, *usual))
    column = answer_column(table, spec, "spans", *guesses, columns)
    spec.record([source], None, column)

    rows, tool = list(table.rows), tool_of(table)
    spans = [finished_spans(table, tool, row, column) for row in rows]
    if not any(spans):
        raise nothing_finished(table, "span")
    if "id" in table.columns and is_finished(tool, rows[0]) is None:
        leave_out_unreached(table, rows, spans, "span")
        if empty := spans.count([]):
            logger.info("%s: %d of the rows are taken to have no entities.", table.name, empty)
    if "ner" in table.sampled("_view_id"):
        logger.warning(
            "%s has answers of yes or no about single spans. Other entities in those texts are "
            "taken for plain words, so mark them all, as with ner.correct.",
            table.name,
        )
    texts = [Marked(one, word_bounds(one)) for one in (table.text(row, source) for row in rows)]
    each = all_readings(table, rows, texts, spans)
    # Where the offsets fit in several ways, the rows in which they fit in only one decide.
    votes = Counter(counting for one in each if CODE_POINTS not in one for counting in one)
    votes[CODE_POINTS] = sum(map(rules_out_others, texts, each))
    default = UTF_16 if tool == DOCCANO else CODE_POINTS
    for row, text, found in zip(rows, texts, each, strict=True):
        if found:
            counting = max(found, key=lambda one: (votes[one], one == default))
            yield Example(row.number, text, found[counting] or None)
        else:
            yield Example(row.number, text, None, UNFINISHED)


def rules_out_others(text: Marked, found: dict[str, list[str]]) -> bool:
    return list(found) == [CODE_POINTS] and len(countings(text.text)) > 1


def finished_spans(table: Table, tool: str | None, row: Row, column: str) -> list[Span] | None:
    """A row's spans, or None if it is unfinished. An empty list says that there are none."""
    if (finished := is_finished(tool, row)) is False:
        return None
    # A tie between annotators is None, where a finished row with no spans is absent or blank.
    cell = row.cells.get(column, "")
    try:
        return [] if finished and cell == "" else spans_in(cell)
    except CrossheadError as error:
        raise error.at(table.place(row.number)) from error


def all_readings(
    table: Table, rows: Sequence[Row], texts: Sequence[Marked], spans: Sequence[list[Span] | None]
) -> list[dict[str, list[str]]]:
    """Each row's readings. An error names every row at fault, so that all are mended at once."""
    each, faults = [], {}
    for row, text, own in zip(rows, texts, spans, strict=True):
        try:
            each.append({} if own is None else readings(text.text, text.bounds, own))
        except CrossheadError as error:
            faults[row.number] = error
    if faults:
        first, *others = faults
        more = f" Other faulty spans are at {table.unit} {some_of(others, 10)}." if others else ""
        raise CrossheadError(f"{table.place(first)}: {faults[first]}{more}")
    return each
