"""Reads a user's file as examples: inputs with their expected outputs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..data import column_names
from ..data.column_names import TaskInputs
from ..data.columns import Inputs, find, findings, named, with_letters, with_sentences
from ..data.reading import open_table
from ..data.table import Table, as_text
from ..data.writers import unescaped
from ..declarations import TASKS
from ..declarations.answer import ANSWER
from ..declarations.declaration import ONE_TEXT
from ..declarations.shared import ExampleOptions
from ..errors import CrossheadError, OptionError
from .chat_examples import conversations
from .class_examples import labelled
from .example import UNFINISHED, Example, FileSpec, Read, answer_column, structured
from .pair_examples import related
from .tag_examples import tagged
from .trained_columns import Columns

__all__ = [
    "READERS",
    "UNFINISHED",
    "Example",
    "FileSpec",
    "Read",
    "labelled",
    "open_examples",
    "structured",
    "unlabelled",
]

SOURCE = TaskInputs(text={"text", "source", "src"})  # beside a column of right outputs
CORPUS_PART = 2_000_000  # characters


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
    "chat": (conversations, "jsonl"),
    "embed": (related, "tsv"),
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
    if table.delimiter and findings(table):
        table.rows = map(unescaped, table.rows)
    columns = vars(given.completed(earlier, table))
    given_with = {"encoding": values["encoding"], "problem": values.get("problem")}
    spec = FileSpec(**columns, target_file=targets or None, **given_with)
    completes = task != "chat" and TASKS[task].writes_text and has_completions(table, spec)
    return table, spec, parallel if completes else read
