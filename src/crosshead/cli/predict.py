"""What every prediction command does: read rows, run a task, write each row with its result."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, TypedDict

from typer import Argument

import crosshead

from ..data.columns import Inputs
from ..data.draft import Draft
from ..data.output import CELL_FORMATS, RECORD_FORMATS, output_format, writing
from ..data.prompts import PromptInputs, columns_in
from ..data.reading import of_texts, open_table, read_whole, rough_count
from ..data.table import Row, Table, as_text
from ..data.text_file import STANDARD_INPUT
from ..data.writers import Write
from ..declarations.declaration import Declaration
from ..declarations.shared import ModelOptions, PlainTextOptions, RuntimeOptions, TableOptions
from ..errors import CrossheadError, InputError, OptionError, logger
from ..evaluation.trained_columns import Columns, trained_columns
from ..options import File, Option, check_options, options_of, take_options
from .flags import with_flags
from .streaming import converse, show

# Rows wait here for their results, with all their other columns.
HELD_CHARACTERS = 5_000_000
CELL_OVERHEAD = 100

Texts = Annotated[list[str] | None, Argument(metavar="TEXT", help="Or use --input, or a pipe.")]


class ContextOptions(TypedDict, total=False):
    context: Annotated[str | None, Option("The text that holds the answer.")]
    context_file: Annotated[File | None, Option("The same, from a file.")]


class PromptOptions(TypedDict, total=False):
    prompt: Annotated[str | None, Option('What to ask of each row, as in "Summarise: {review}".')]


class InputOutputOptions(TypedDict, total=False):
    input: Annotated[File | None, Option("Text, CSV, TSV, JSON, JSON Lines, xlsx or Parquet.")]
    output: Annotated[File | None, Option("A file to write, in the format of its extension.")]
    json: Annotated[bool | None, Option("Write JSON Lines, one object per input.", flag="--json")]


def task_command(task: Declaration) -> Callable[..., None]:
    """The task's subcommand. A task that streams shows a single text's result as it is written."""
    groups: list[type] = [ContextOptions] if task.inputs.context else []
    groups += [PromptOptions] if task.inputs.messages else []
    groups += [InputOutputOptions, PlainTextOptions, TableOptions]

    @with_flags(task.options, *groups, ModelOptions, RuntimeOptions)
    def command(texts: Texts = None, **options: Any) -> None:
        files: dict[str, Any] = dict.fromkeys(("context", "context_file", "prompt"))
        for group in groups:
            files |= take_options(group, options)
        own = {name: options[name] for name in options_of(task.options) if name in options}
        task.check(check_options(task.name, task.options, own))
        if task.streams and all(one is None for one in files.values()):
            if len(texts or ()) == 1:
                return show(crosshead.load(task=task.name, **options).stream(*texts or ()))  # type: ignore[attr-defined]
            if task.inputs.messages and not texts and sys.stdin and sys.stdin.isatty():
                return converse(crosshead.load(task=task.name, **options))
        for name in ("input", "output", "context_file"):
            files[name] = None if files[name] is None else Path(files[name])
        predict(task, texts, files, options)

    return command


def predict(
    task: Declaration, texts: Texts, files: dict[str, Any], options: dict[str, Any]
) -> None:
    """Run the task on every input. The files are checked before the model is loaded."""
    output, context, context_file = files["output"], files["context"], files["context_file"]
    has_vectors = "vector" in task.result.__dataclass_fields__
    format = output_format(output, task.name, files["json"], has_vectors)
    for read in (files["input"], context_file):
        refuse_to_overwrite(read, output)
    if context is not None and context_file:
        raise OptionError("Give {context} or {context_file}, not both.")
    context = read_whole(context_file, files["encoding"]) if context_file else context
    trained = trained_columns(options["model"], task.name) if context is None else Columns()
    given = Columns(files["column"] or [], files["pair_column"])
    inputs: Inputs | PromptInputs
    if (prompt := files["prompt"]) is not None:
        if given.inputs:
            raise OptionError("{prompt} names the columns. Leave out {column} and {pair_column}.")
        named = [name for name in columns_in(prompt) if name != "text"]  # as plain text's is called
        inputs = PromptInputs(
            table := open_input(task, texts, files, Columns(named), trained), prompt
        )
    else:
        chosen = given.completed(trained, table := open_input(task, texts, files, given, trained))
        inputs = Inputs(table, task.inputs, chosen.columns, chosen.pair_column, context)
    draft = Draft(output) if output else None
    is_table = format in CELL_FORMATS or (format in RECORD_FORMATS and table.format != "text")
    run = Run(inputs, task.columns if is_table else None)
    try:
        with writing(
            draft.path if draft else None, format, table, task.plain, task.hidden_columns
        ) as write:
            model = crosshead.load(task=task.name, **options)
            stopped = run.write_all(model, write)
        run.intact = True  # the writer has closed, so what it wrote can be opened
        if stopped:
            raise stopped
        if draft:
            draft.finish()
    except BrokenPipeError:
        raise
    except OSError as error:
        problem = f"{error.strerror or error}, while writing {output or 'the output'}."
        raise CrossheadError(f"{problem} {run.how_far(draft)}") from error
    except CrossheadError as error:
        if run.done or (run.started and draft):
            raise OptionError("{} {}", error, run.how_far(draft)) from error
        raise
    except KeyboardInterrupt:
        logger.error("Interrupted. %s", run.how_far(draft))
        raise
    finally:
        if draft:
            draft.discard()


class Run:
    def __init__(self, inputs: Inputs | PromptInputs, columns: Callable[..., Any] | None) -> None:
        self.inputs, self.table, self.columns = inputs, inputs.table, columns
        self.done = self.last = 0
        self.started = self.intact = False

    def write_all(self, model: Any, write: Write) -> BaseException | None:
        """Write each result. Returns any error, so that the writer can close first."""
        self.started = True
        try:
            for row, fields, empty in self._results(model):
                write(row, self.columns(fields, model.defaults) if self.columns else fields, empty)
                self.done, self.last = self.done + 1, row.number
        except (CrossheadError, OSError, KeyboardInterrupt) as error:
            return error
        return None

    def _results(self, model: Any) -> Iterator[tuple[Row, dict[str, Any], bool]]:
        from ..tasks.task import END_OF_GROUP

        waiting: deque[tuple[Row, bool]] = deque()

        def read() -> Iterator[object]:
            held = 0
            for row in self.table.rows:
                given = self.inputs(row)
                waiting.append((row, not (given if isinstance(given, str) else given[0]).strip()))
                yield given
                size = sum(len(as_text(cell)) + CELL_OVERHEAD for cell in row.cells.values())
                held = size + (held if len(waiting) > 1 else 0)
                if held > HELD_CHARACTERS and waiting:
                    yield END_OF_GROUP

        total = rough_count(self.table) if sys.stderr.isatty() else None
        try:
            for result in model.iterate(read(), total=total):
                row, empty = waiting.popleft()
                for warning in () if empty else result.warnings:
                    logger.warning("%s: %s", self.table.place(row.number), warning)
                yield row, fields_of(result), empty
        except InputError as error:
            row, _ = waiting[error.index - self.done]
            raise error.problem.at(self.table.place(row.number)) from error

    def how_far(self, draft: Draft | None) -> str:
        if not self.done:
            return "No row was finished."
        kept = f" They are in {draft.set_aside()}." if draft and self.intact else ""
        return f"{self.done:,} rows were finished, up to {self.table.unit} {self.last}.{kept}"


def fields_of(result: Any) -> dict[str, Any]:
    """A result as a dict, the task's own fields first. Vectors skip `asdict`, which is slow."""
    fields = dict(vars(result)) if hasattr(result, "vector") else asdict(result)
    shared = {name: fields.pop(name) for name in ("truncated", "warnings")}
    return fields | shared


def open_input(
    task: Declaration, texts: Texts, files: dict[str, Any], given: Columns, trained: Columns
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
    path, whole = files["input"] or STANDARD_INPUT, files["whole"]
    return open_table(
        path,
        **{name: files[name] for name in ("format", "encoding", "sheet", "header")},
        default_format="tsv" if given.inputs else "text",
        expected=[*given.inputs, *trained.inputs],
        whole=path.suffix.lower().endswith(task.inputs.whole) if whole is None else whole,
    )


def refuse_to_overwrite(read: Path | None, output: Path | None) -> None:
    exist = read and output and os.path.isfile(read) and os.path.exists(output)
    if exist and os.path.samefile(str(read), str(output)):
        raise CrossheadError(f"{output} is also the input. Write to another file.")
