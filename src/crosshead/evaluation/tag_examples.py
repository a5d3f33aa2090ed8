"""Reads examples for tagging: words with a tag each, or a text with spans."""

from collections.abc import Iterator
from itertools import accumulate, chain

from ..data import column_names
from ..data.columns import choose, find, named
from ..data.exports import tool_of
from ..data.spans import holds_spans
from ..data.table import Row, Table, as_text
from ..errors import CrossheadError
from ..text.words import Marked
from .example import Example, FileSpec, answer_column, nothing_finished, structured
from .span_examples import spanned


def tagged(table: Table, spec: FileSpec) -> Iterator[Example]:
    """Read tagging examples. The input is a `Marked` text, with a tag expected for each word."""
    if table.format == "conll" or has_word_tags(table, spec):
        return word_by_word(table, spec)
    rows = list(table.rows)  # the first span may come late in an export
    table.rows = iter(rows)
    keys = dict.fromkeys(chain(table.columns, (key for row in rows for key in row.cells)))
    if columns := [key for key in keys if any(holds_spans(row.cells.get(key)) for row in rows)]:
        table.columns = list(keys)
        if not spec.label_column or find(table, spec.label_column, "label_column") in columns:
            return spanned(table, spec, columns)
    elif tool_of(table) or has_only_empty_lists(table, rows):
        given = spec.label_column and find(table, spec.label_column, "label_column")
        if not given or not any(sequence(table, row, given) for row in rows):
            raise nothing_finished(table, "span")
    return word_by_word(table, spec)


def has_word_tags(table: Table, spec: FileSpec) -> bool:
    """Whether the first rows have a tag for each word. Spans beside those are then passed over."""
    given = [find(table, column, "column") for column in spec.columns[:1]]
    words = given or named(table, column_names.WORDS) or named(table, column_names.TEXT)
    wanted = spec.label_column

    def fits(column: str) -> bool:
        if any(holds_spans(row.cells.get(column)) for row in table.sample):
            return False
        pairs = [[sequence(table, row, one) for one in (words[0], column)] for row in table.sample]
        return any(tags for _, tags in pairs) and all(len(a) == len(b) for a, b in pairs)

    columns = named(table, {column_names.plain(wanted)} if wanted else column_names.TAGS)
    try:
        return bool(words) and any(map(fits, columns))
    except CrossheadError:  # a raw text may begin with a bracket, and be no list
        return False


def has_only_empty_lists(table: Table, rows: list[Row]) -> bool:
    columns = named(table, {*column_names.SPANS, "label", "labels"})
    return any(all(row.cells.get(column) in ([], "[]") for row in rows) for column in columns)


def word_by_word(table: Table, spec: FileSpec) -> Iterator[Example]:
    if spec.columns:
        words_column = find(table, spec.columns[0], "column")
    else:
        guesses = (named(table, names) for names in (column_names.WORDS, column_names.TEXT))
        words_column = choose(table, "words", "column", *guesses)
    guesses = (named(table, names) for names in ({"tags", "ner tags"}, column_names.TAGS))
    tags_column = answer_column(table, spec, "tags", numbered_tags(table), *guesses)
    spec.record([words_column], None, tags_column)
    for row in table.rows:
        words, tags = sequence(table, row, words_column), sequence(table, row, tags_column)
        if len(words) != len(tags):
            raise CrossheadError(
                f"{table.place(row.number)}: {len(words)} words but {len(tags)} tags. "
                "Give each word one tag."
            )
        starts = accumulate((len(word) + 1 for word in words), initial=0)
        bounds = [(start, start + len(word)) for word, start in zip(words, starts, strict=False)]
        yield Example(row.number, Marked(" ".join(words), bounds), tags or None)


def numbered_tags(table: Table) -> list[str]:
    """The tags of a CoNLL file by their column's number, so that the notice says which it is."""
    numbers = [one for one in table.columns if one.isdecimal() and table.format == "conll"]
    return [one for one in numbers if table.sampled(one) == table.sampled("tags")][:1]


def sequence(table: Table, row: Row, column: str) -> list[str]:
    """A cell's items, from a list or from words with spaces between them."""
    cell = structured(table, row, column)
    return [as_text(one) for one in cell] if isinstance(cell, list) else as_text(cell).split()
