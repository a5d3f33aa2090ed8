"""Reads examples for an embedder: queries with their passages, or pairs with a similarity."""

from collections.abc import Iterator

from ..data import column_names
from ..data.column_names import TaskInputs
from ..data.columns import Inputs, choose, find, named, unused, with_letters
from ..data.table import Table, as_text, is_number
from ..errors import OptionError
from .class_examples import labelled
from .example import Example, FileSpec, structured

QUERY = {*column_names.QUESTION, "anchor"}
PASSAGE = {*column_names.CONTEXT, "positive", "pos", "positive passage"}
NEGATIVE = ("negative", "neg", "hard negative")
NO_SCORE = ()  # what a query expects of its passage, where a scored pair has its number


def related(table: Table, spec: FileSpec) -> Iterator[Example]:
    """Read pairs. Those of a query and its passage have any wrong passages as their detail."""
    if spec.label_columns or has_scores(table):
        yield from labelled(table, spec)
        return
    wrong = [
        one for one in table.columns if column_names.plain(one).rstrip("s 0123456789") in NEGATIVE
    ]
    given = [find(table, column, "column") for column in spec.columns]
    given += [find(table, spec.pair_column, "pair_column")] if spec.pair_column else []
    free = with_letters(table, [*wrong, *given])
    if table.header is None and table.delimiter and len(free) == 3:  # a triplet, as MS MARCO's are
        wrong.append(free.pop())
    if len(table.columns) - len(wrong) < 2:
        raise OptionError("{} needs two columns: a query, and its passage.", table.name)
    in_order = free if len(free) + len(given) == 2 else []
    queries = list(spec.columns) or [
        choose(table, "query", "column", named(table, QUERY, given), in_order[:1])
    ]
    guesses = (named(table, names, queries) for names in (PASSAGE, column_names.ANSWER))
    rest = [column for column in in_order if column not in queries]
    passage = spec.pair_column or choose(table, "passage", "pair_column", *guesses, rest)
    inputs = Inputs(table, TaskInputs(context=PASSAGE), queries, passage)
    spec.record(inputs.columns, inputs.pair)
    for row in table.rows:
        cells = (structured(table, row, column) for column in wrong)
        texts = (
            as_text(one) for cell in cells for one in (cell if isinstance(cell, list) else [cell])
        )
        yield Example(row.number, inputs(row), NO_SCORE, tuple(filter(str.strip, texts)))


def has_scores(table: Table) -> bool:
    """Whether a column holds numbers that are not ids or places."""

    def scores(column: str) -> bool:
        cells, words = table.sampled(column), column_names.plain(column).split()
        counts = column.isdecimal() and cells == [str(n) for n in range(len(cells))]
        if not cells or counts or {"id", "idx", "index", "start", "unnamed:"}.intersection(words):
            return False
        return 2 * sum(map(is_number, cells)) > len(cells) and len(set(cells)) > 1

    return bool(named(table, {"score", "similarity", "label"})) or any(
        map(scores, unused(table, ()))
    )
