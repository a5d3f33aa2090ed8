"""Reads examples for an embedder: queries with their passages, or pairs with a similarity."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ..data import column_names
from ..data.column_names import TaskInputs
from ..data.columns import Inputs, choose, find, named, unused, with_letters
from ..data.table import Table, as_text
from ..errors import OptionError
from .class_examples import labelled
from .example import Example, FileSpec, structured

QUERY = {*column_names.QUESTION, "anchor"}
PASSAGE = {*column_names.CONTEXT, "positive", "pos", "positive passage"}
SCORE = {"score", "similarity", "similarity score", "relatedness", "relevance", "label"}
HIGHEST_SCORE = 10  # in a column with another name; higher numbers are ids, years or counts
NEGATIVE = ("negative", "neg", "hard negative")
DECIMAL = re.compile(r"-?\d*[.,]?\d+")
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
    """Whether a column says how alike the texts are, by its name or else by its numbers."""

    def is_on_a_scale(column: str) -> bool:
        cells = table.sampled(column)
        numbers = [float(one.replace(",", ".")) for one in cells if DECIMAL.fullmatch(one)]
        counts = all(later - one == 1 for one, later in pairwise(numbers))
        in_range = 2 * len(numbers) > len(cells) and max(map(abs, numbers)) <= HIGHEST_SCORE
        return in_range and not counts and len(set(numbers)) > 1

    if named(table, SCORE):
        return True
    return not named(table, QUERY | PASSAGE) and any(map(is_on_a_scale, unused(table, ())))
