"""Chooses columns where the choice is obvious, and asks where it is not."""

from collections.abc import Collection, Sequence
from functools import partial
from statistics import fmean

from ..errors import CrossheadError, Message, OptionError, OptionName, logger, some_of
from . import column_names
from .column_names import TaskInputs, plain
from .exports import DOCCANO, bookkeeping, tool_of
from .table import Row, Table


def find(table: Table, wanted: str, option: str) -> str:
    """Find a column by name, in any letter case, or else by number from 1."""
    if wanted in table.columns:
        return wanted
    alike = [column for column in table.columns if plain(column) == plain(wanted)]
    if len(alike) == 1:
        return alike[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(table.columns):
        return table.columns[int(wanted) - 1]
    raise column_error(table, f"has no column {wanted!r}", option)


def column_error(table: Table, problem: str, option: str) -> CrossheadError:
    firsts = {column: next(iter(table.sampled(column)), "") for column in table.columns}
    choices = OptionName(option), some_of((f"{one} ({firsts[one][:25]!r})" for one in firsts), 30)
    return OptionError("{} {}. Choose one with {}: {}.", table.name, problem, *choices)


def named(table: Table, names: Collection[str], taken: Collection[str] = ()) -> list[str]:
    return [column for column in table.columns if plain(column) in names and column not in taken]


def choose(table: Table, role: str, option: str, *guesses: Sequence[str]) -> str:
    """Choose the column of the first guess that is not empty. Raises unless it has just one."""
    candidates = next((guess for guess in guesses if guess), ())
    if len(candidates) != 1:
        raise column_error(table, f"does not make clear which column holds the {role}", option)
    if len(table.columns) > 1:
        logger.info("%s: taking the %s from the column %s.", table.name, role, candidates[0])
    return candidates[0]


def unused(table: Table, taken: Collection[str]) -> list[str]:
    """The columns that are not taken, and hold neither predictions nor a tool's bookkeeping."""
    left_out = {*taken, *bookkeeping(table), *findings(table)}
    free = (column for column in table.columns if column not in left_out)
    return [column for column in free if not plain(column).startswith("predicted ")]


def findings(table: Table) -> list[str]:
    """The columns that `review` has added, once or more."""
    rounds: dict[str, list[str]] = {}  # by suffix, since the user may have a "reason" of their own
    for column in table.columns:
        name = plain(column).rstrip(" 0123456789")
        if name in column_names.REVIEW:
            rounds.setdefault(plain(column).removeprefix(name), []).append(column)
    return [one for own in rounds.values() if len(own) == len(column_names.REVIEW) for one in own]


def with_letters(table: Table, taken: Collection[str]) -> list[str]:
    """Columns of words rather than numbers, dates or lists."""

    def has_letters(cell: object) -> bool:
        return isinstance(cell, str) and any(map(str.isalpha, cell))

    free = unused(table, taken)
    return [one for one in free if any(has_letters(row.cells.get(one)) for row in table.sample)]


def with_sentences(table: Table, columns: Sequence[str]) -> list[str]:
    def words(cell: str) -> float:
        unspaced = sum(character >= "\u3040" for character in cell[:200]) / 2  # as in Chinese
        return max(sum(any(map(str.isalpha, word)) for word in cell[:200].split()), unspaced)

    mostly_filled = [one for one in columns if 5 * len(table.sampled(one)) >= len(table.sample)]
    return [column for column in mostly_filled if fmean(map(words, table.sampled(column))) >= 2.5]


def text_column(table: Table, taken: Collection[str], certain: Collection[str]) -> str:
    """Choose the text's column. `certain` names decide it; others, such as "source", are hints."""
    return choose(table, "text", "column", text_candidates(table, taken, certain))


def text_candidates(table: Table, taken: Collection[str], certain: Collection[str]) -> list[str]:
    """The columns that are likeliest to hold the text."""
    free = with_letters(table, taken)
    by_name = [column for column in named(table, column_names.TEXT) if column in free]
    # Where the name points to one column and the sentences to another, only the user knows.
    either = list(dict.fromkeys([*by_name, *with_sentences(table, free)]))
    others = [column for column in table.columns if column not in taken]
    data = [one for one in free if one == "data" and tool_of(table) == DOCCANO]
    likely = with_sentences(table, by_name) or data
    guesses = named(table, certain, taken), likely, either, free, others
    return next(filter(None, guesses), [])


def label_column(table: Table, wanted: str | None, taken: Collection[str]) -> str:
    if wanted:
        return find(table, wanted, "label_column")
    cells = {column: table.sampled(column) for column in unused(table, taken)}
    free = [column for column in cells if 2 * len(cells[column]) >= len(table.sample)]
    repeating = [one for one in free if len(set(cells[one])) <= 0.6 * len(cells[one])]
    by_name = (named(table, names, taken) for names in ({"label", "labels"}, column_names.LABEL))
    return choose(table, "label", "label_column", *by_name, repeating, free)


class Inputs:
    """Makes a task's input of each row: a text, or a pair of texts."""

    def __init__(
        self,
        table: Table,
        wanted: TaskInputs,
        columns: Sequence[str] = (),
        pair_column: str | None = None,
        context: str | None = None,
        taken: Collection[str] = (),
    ) -> None:
        self.table, self.context = table, context
        self.columns = [find(table, column, "column") for column in columns]
        self.pair = find(table, pair_column, "pair_column") if pair_column else None
        if self.pair and (not (wanted.pairs or wanted.context) or context is not None):
            raise OptionError("Here the task reads one text a row. Leave out {pair_column}.")
        if wanted.context and context is None and not self.pair:
            self._choose_context(wanted.context)
        elif not self.columns and not self.pair:
            self._choose_pair(wanted.pairs)
        self.columns = self.columns or [text_column(table, [*taken, *self.used], wanted.text)]
        warn_of_surprises(table, self.columns)
        self._spill = spill_columns(table, self.columns[-1])

    @property
    def used(self) -> list[str]:
        return [*self.columns, self.pair] if self.pair else self.columns

    def _choose_pair(self, pairs: Sequence[tuple[str, str]]) -> None:
        for names in pairs:
            first, second = (named(self.table, {name}) for name in names)
            if first and second:
                self.columns, self.pair = first[:1], second[0]
                both = " and ".join(self.used)
                logger.info("%s: taking pairs from the columns %s.", self.table.name, both)
                return

    def _choose_context(self, names: Collection[str]) -> None:
        if len(self.table.columns) == 1:
            raise OptionError("A question needs a context. Give {context} or {context_file}.")
        guesses = (named(self.table, some, self.columns) for some in ({"context"}, names))
        self.pair = choose(self.table, "context", "pair_column", *guesses)

    def __call__(self, row: Row) -> str | tuple[str, str]:
        cell = partial(self.table.text, row)
        if absent := [column for column in self.used if column not in row.cells]:
            if self.table.format == "parquet":  # so no row of its part has it
                place = self.table.place(row.number)
                raise CrossheadError(f"{place} has no column {absent[0]}. Give all parts the same.")
            logger.warning("%s has no %s; taken as empty.", self.table.place(row.number), absent[0])
        text = " ".join(filter(None, map(cell, self.columns)))
        spilled = [cell(column) for column in self._spill]
        while spilled and not spilled[-1]:
            spilled.pop()
        text = (self.table.delimiter or "").join([text, *spilled])
        second = cell(self.pair) if self.pair else self.context
        return text if second is None else (text, second)


class QuestionInputs:
    """Asks one question of every row, whose text is the context."""

    def __init__(
        self, table: Table, question: str, names: Collection[str], columns: Sequence[str]
    ) -> None:
        if not question.strip():
            raise CrossheadError("The question is empty. Give it some text.")
        certain = [name for name in ("context", "text") if named(table, {name})][:1] or names
        self.table, self._question = table, question
        self._contexts = Inputs(table, TaskInputs(text=certain), columns)

    def __call__(self, row: Row) -> tuple[str, str]:
        return self._question, str(self._contexts(row))


def spill_columns(table: Table, column: str) -> list[str]:
    """Nameless, nearly empty columns after the text hold its end, cut off at a stray separator."""
    after = table.columns.index(column) + 1
    if not table.delimiter or not table.header or any(map(str.strip, table.header[after:])):
        return []
    rest = table.columns[after:]
    return rest if all(2 * len(table.sampled(one)) <= len(table.sample) for one in rest) else []


def warn_of_surprises(table: Table, columns: Sequence[str]) -> None:
    if not any(map(table.sampled, columns)) and table.format == "xlsx":
        logger.warning(
            "%s: the first cells of %s are empty. If they are formulas, open the workbook in a "
            "spreadsheet and save it, so that they have values.",
            table.name,
            columns[0],
        )
    first = table.sampled("text")[:1] if table.format == "text" and table.unit == "line" else []
    cells = (cell for line in first if "\t" in line for cell in line.partition("\n")[0].split("\t"))
    if any(plain(cell) in column_names.ALL for cell in cells):
        logger.warning(
            Message("{} looks like a table. To read it as one, say {format:'tsv'}.", table.name)
        )
