"""Reads a user's file as examples: inputs with their expected outputs."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from ..data import column_names
from ..data.column_names import TaskInputs
from ..data.columns import Inputs, choose, find, label_column, named, with_letters, with_sentences
from ..data.reading import open_table
from ..data.table import Row, Table, as_text
from ..declarations import TASKS
from ..declarations.answer import ANSWER
from ..declarations.classify import CLASSIFY
from ..declarations.declaration import ONE_TEXT
from ..declarations.shared import ExampleOptions
from ..errors import CrossheadError, OptionError
from ..text.words import Marked
from .trained_columns import Columns

SOURCE = TaskInputs(text={"text", "source", "src"})  # beside a column of right outputs
CORPUS_PART = 2_000_000  # characters
MARKS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x", "✓"), True)
MARKS |= dict.fromkeys(("0", "0.0", "false", "no", "n", ""), False)


class Example(NamedTuple):
    number: int  # its place in the file
    input: Any
    expected: Any
    detail: Any = None  # what only training needs, such as where an answer starts


@dataclass(frozen=True)
class FileSpec:
    """The columns, target file and encoding that the caller gave for a file."""

    columns: Sequence[str] = ()
    pair_column: str | None = None
    label_columns: Sequence[str] = ()
    target_file: Path | None = None
    encoding: str | None = None
    chosen: Columns = field(default_factory=Columns)  # filled in by the reader

    @property
    def label_column(self) -> str | None:
        if len(self.label_columns) > 1:
            raise CrossheadError("Only classify takes several label columns. Give one.")
        return next(iter(self.label_columns), None)

    def record(self, columns: Sequence[str], pair: str | None, *labels: str) -> None:
        vars(self.chosen).update(vars(Columns(list(columns), pair, list(labels))))

    def inputs(self, table: Table, wanted: TaskInputs = ONE_TEXT) -> Inputs:
        taken = [find(table, column, "label_column") for column in self.label_columns]
        return Inputs(table, wanted, self.columns, self.pair_column, taken=taken)


Read = Callable[[Table, FileSpec], Iterator[Example]]


def labelled(table: Table, spec: FileSpec) -> Iterator[Example]:
    """Read classification examples. A label is a text, a list of them, or None if missing."""
    inputs = spec.inputs(table, CLASSIFY.inputs)
    if len(spec.label_columns) > 1:
        columns = [find(table, column, "label_column") for column in spec.label_columns]
        spec.record(inputs.columns, inputs.pair, *columns)
        for row in table.rows:
            labels = [column for column in columns if is_marked(table, row, column)]
            yield Example(row.number, inputs(row), labels)
        return
    column = label_column(table, spec.label_column, inputs.used)
    spec.record(inputs.columns, inputs.pair, column)
    for row in table.rows:
        cell = row.cells.get(column)
        if isinstance(cell, list):
            yield Example(row.number, inputs(row), list(map(as_text, cell)))
        else:
            yield Example(row.number, inputs(row), as_text(cell).strip() or None)


def is_marked(table: Table, row: Row, column: str) -> bool:
    mark = table.text(row, column).strip()
    if mark.lower() not in MARKS:
        raise CrossheadError(
            f"{table.place(row.number)}: {column} holds {mark[:40]!r}. With several label columns, "
            "each holds 1 where its label applies, and 0 or nothing elsewhere."
        )
    return MARKS[mark.lower()]


def answer_column(table: Table, spec: FileSpec, role: str, *guesses: Sequence[str]) -> str:
    if spec.label_column:
        return find(table, spec.label_column, "label_column")
    return choose(table, role, "label_column", *guesses)


def questions(table: Table, spec: FileSpec) -> Iterator[Example]:
    column = answer_column(table, spec, "answer", named(table, column_names.ANSWER))
    inputs = Inputs(table, ANSWER.inputs, spec.columns, spec.pair_column, taken=[column])
    spec.record(inputs.columns, inputs.pair, column)
    start_columns = named(table, {"answer start"})
    for row in table.rows:
        written = structured(table, row, column)
        cell = written.get("text") if isinstance(written, dict) else written
        listed = cell if isinstance(cell, list) else [cell]
        texts = (as_text(one.get("text") if isinstance(one, dict) else one) for one in listed)
        answers = [text for text in texts if text.strip()]
        start = row.cells.get(start_columns[0]) if start_columns else first_start(written)
        # An empty list says that there is no answer. An empty cell may only be unfinished work.
        stated = answers or isinstance(cell, list)
        yield Example(row.number, inputs(row), answers, as_text(start) if stated else None)


def first_start(answers: Any) -> Any:
    """The first answer's start, from SQuAD's list of answers or the hub's dictionary of lists."""
    first = answers[0] if isinstance(answers, list) and answers else answers
    start = first.get("answer_start") if isinstance(first, dict) else None
    return start[0] if isinstance(start, list) and start else start


def tagged(table: Table, spec: FileSpec) -> Iterator[Example]:
    if spec.columns:
        words_column = find(table, spec.columns[0], "column")
    else:
        guesses = (named(table, names) for names in (column_names.WORDS, column_names.TEXT))
        words_column = choose(table, "words", "column", *guesses)
    guesses = (named(table, names) for names in ({"tags", "ner tags"}, column_names.TAGS))
    tags_column = answer_column(table, spec, "tags", *guesses)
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


def structured(table: Table, row: Row, column: str) -> Any:
    """A cell, or the list or dictionary that JSON or pandas wrote into it."""
    cell = row.cells.get(column)
    if not isinstance(cell, str) or not re.fullmatch(r"(?s)\[([\d'\"{].*)?\]|\{['\"].*\}", cell):
        return cell
    try:
        if re.match(r"\['[^']*'\s+'|\[\d+\s+\d", cell):  # NumPy's form, which has no commas
            raise ValueError
        return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        if cell[1].isdecimal() and not re.fullmatch(r"[][\d\s]*", cell):  # such as "[1] and [2]"
            return cell
        raise CrossheadError(
            f"{table.place(row.number)}: {column} holds a list that cannot be read. "
            "Save the data as JSON Lines or Parquet."
        ) from error


def sequence(table: Table, row: Row, column: str) -> list[str]:
    """A cell's items, from a list or from words with spaces between them."""
    cell = structured(table, row, column)
    return [as_text(one) for one in cell] if isinstance(cell, list) else as_text(cell).split()


def parallel(table: Table, spec: FileSpec) -> Iterator[Example]:
    """Read source and target texts, from two columns or from two files line for line."""
    if spec.target_file is None:
        if len(table.columns) == 1:
            raise OptionError(
                "{} holds no right outputs. Give them with {target_file}.", table.name
            )
        given = [find(table, column, "column") for column in spec.columns]
        free = with_sentences(table, with_letters(table, given))
        second = free[1:] if len(free) == 2 and not given else free
        by_name = named(table, column_names.REFERENCE, given)
        column = answer_column(table, spec, "right output", by_name, second)
        inputs = Inputs(table, SOURCE, spec.columns, spec.pair_column, taken=[column])
        spec.record(inputs.columns, None, column)
        for row in table.rows:
            yield Example(row.number, inputs(row), table.text(row, column).strip() or None)
        return

    targets = open_table(spec.target_file, encoding=spec.encoding)
    inputs = spec.inputs(table, SOURCE if spec.label_columns else ONE_TEXT)
    outputs = Inputs(targets, ONE_TEXT)
    spec.record(inputs.columns, None)
    left = [(row.number, inputs(row)) for row in table.rows]
    right = [(row.number, outputs(row)) for row in targets.rows]
    for side, other in ((left, right), (right, left)):  # blank lines at the end are not data
        while len(side) > len(other) and not str(side[-1][1]).strip():
            side.pop()
    if len(left) != len(right):
        raise CrossheadError(
            f"{table.name} has {len(left):,} lines but {targets.name} has {len(right):,}. "
            "They must match line for line."
        )
    for (number, text), (_, target) in zip(left, right, strict=True):
        yield Example(number, text, str(target).strip() or None)


def has_completions(table: Table, spec: FileSpec) -> bool:
    """Whether a file for `generate` says what should follow each of its texts."""
    given = spec.target_file or spec.label_columns
    return bool(given or named(table, column_names.REFERENCE, spec.columns))


def unlabelled(table: Table, spec: FileSpec) -> Iterator[Example]:
    inputs = spec.inputs(table)
    for row in table.rows:
        text = str(inputs(row))  # a corpus may be longer than one text may be
        for start in range(0, len(text), CORPUS_PART):
            yield Example(row.number, text[start : start + CORPUS_PART], ())


# For each task: how its examples are read, and the format of a file whose extension says nothing.
READERS: dict[str, tuple[Read, str]] = {
    "classify": (labelled, "tsv"),
    "tag": (tagged, "conll"),
    "answer": (questions, "tsv"),
    "fill": (unlabelled, "text"),
    "translate": (parallel, "text"),
    "summarize": (parallel, "text"),
    "generate": (unlabelled, "text"),
    "embed": (labelled, "tsv"),
}


def open_examples(
    task: str, path: Path, options: ExampleOptions, earlier: Columns, whole: bool = False
) -> tuple[Table, FileSpec, Read]:
    """Open a file, and choose its reader. `earlier` are the columns to take if it has them.

    With `whole`, plain text that has no right answers is read as one text.
    """
    values: dict[str, Any] = dict(options)
    given = Columns(values["column"] or [], values["pair_column"], values["label_column"] or [])
    read, default_format = READERS[task]
    targets = values["target_file"] and Path(values["target_file"])
    table = open_table(
        path,
        **{name: values[name] for name in ("format", "encoding", "sheet", "header")},
        default_format="tsv" if given.names and default_format == "text" else default_format,
        expected=[*given.names, *earlier.names],
        whole=whole and read is unlabelled and not targets,
    )
    columns = vars(given.completed(earlier, table))
    spec = FileSpec(**columns, target_file=targets or None, encoding=values["encoding"])
    completes = TASKS[task].writes_text and has_completions(table, spec)
    return table, spec, parallel if completes else read
