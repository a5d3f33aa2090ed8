"""Opens what a prediction command was given, and chooses the input that each row makes."""

import os
import sys
from pathlib import Path
from typing import Any

from ..data.columns import Inputs, QuestionInputs
from ..data.draft import refuse_to_overwrite
from ..data.parts import parts_in
from ..data.prompts import PromptInputs, columns_in
from ..data.reading import of_texts, open_table
from ..data.table import Table
from ..data.text_file import STANDARD_INPUT
from ..declarations.declaration import Declaration
from ..declarations.generation import TRANSLATE
from ..documents.formats import HTML, MESSAGES, format_of
from ..documents.rows import DocumentTable, is_among, open_documents, read_text
from ..errors import CrossheadError, OptionError, logger
from ..evaluation.trained_columns import Columns, trained_columns

RowInputs = Inputs | PromptInputs | QuestionInputs


def open_inputs(
    task: Declaration, texts: list[str], files: dict[str, Any], model: str | None
) -> RowInputs:
    """The rows to read, and how each becomes an input of the task."""
    context, context_file = files["context"], files["context_file"]
    for read in filter(None, (files["input"], context_file)):
        refuse_to_overwrite(read, files["output"])
        if files["output"] and is_among(files["output"], read):
            raise CrossheadError(f"{files['output']} is also an input. Write outside {read}.")
    if context is not None and context_file:
        raise OptionError("Give {context} or {context_file}, not both.")
    context = read_text(context_file, files["encoding"]) if context_file else context
    given = Columns(files["column"] or [], files["pair_column"])
    if task.inputs.context and context is None and texts and files["input"]:
        if len(texts) > 1:
            raise OptionError("Ask one question of {input}, in quotation marks.")
        table = open_input(task, [], files, given, Columns())
        columns = given.inputs or own_columns(table)
        return QuestionInputs(table, texts[0], task.inputs.context, columns)
    trained = trained_columns(model, task.name) if context is None else Columns()
    if (prompt := files["prompt"]) is not None:
        if given.inputs:
            raise OptionError("{prompt} names the columns. Leave out {column} and {pair_column}.")
        named = [name for name in columns_in(prompt) if name != "text"]  # as plain text's is called
        return PromptInputs(open_input(task, texts, files, Columns(named), trained), prompt)
    table = open_input(task, texts, files, given, trained)
    if task.inputs.context and context is None and own_columns(table):
        raise OptionError("Give the question to ask of {}, as an argument.", table.name)
    chosen = given if own_columns(table) else given.completed(trained, table)
    columns = chosen.columns or own_columns(table)
    return Inputs(table, task.inputs, columns, chosen.pair_column, context)


def own_columns(table: Table) -> list[str]:
    """Documents leave no doubt where the text is."""
    return ["text"] if isinstance(table, DocumentTable) else []


def open_input(
    task: Declaration, texts: list[str], files: dict[str, Any], given: Columns, trained: Columns
) -> Table:
    if texts and files["input"]:
        raise CrossheadError("Give the text as arguments or with --input, not both.")
    if texts:
        for text in texts:
            if "." in text and os.path.isfile(text):
                logger.warning("%s is taken as text. To read that file, use --input.", text)
        return of_texts(Path("the command"), texts, unit="text")
    if not files["input"] and (sys.stdin is None or sys.stdin.isatty()):
        raise CrossheadError("There is no text. Give it as arguments, with --input, or in a pipe.")
    path, format, whole = files["input"] or STANDARD_INPUT, files["format"], files["whole"]
    is_folder = os.path.isdir(path) and not parts_in(path, format)
    kind, translates = format_of(path, format), task.name == TRANSLATE.name
    # A translation keeps HTML's tags, and goes by paragraphs so that a warning names its own.
    if is_folder or (kind and kind.has_paragraphs and (kind != HTML or not translates)):
        if files["sheet"] is not None:
            raise OptionError("{} is not a workbook, so it has no sheets. Leave out {sheet}.", path)
        whole = (is_folder or not translates) if whole is None else whole
        return open_documents(path, format, files["encoding"], whole)
    suffix = kind.suffixes[0] if kind else path.suffix.lower()
    return open_table(
        path,
        format=("json" if kind == MESSAGES else "text") if kind and format else format,
        **{name: files[name] for name in ("encoding", "sheet", "header")},
        default_format="tsv" if given.inputs else "text",
        expected=[*given.inputs, *trained.inputs],
        whole=suffix.endswith(task.inputs.whole) if whole is None else whole,
        goes_on=files["on_error"] == "skip",
    )
