"""What every prediction command does: read rows, run a task, write each row with its result."""

import logging
import os
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import crosshead

from ..data.columns import Inputs
from ..data.draft import Draft
from ..data.output import output_format, writing
from ..data.reading import of_texts, open_table, read_whole, rough_count
from ..data.table import Row, Table, as_text
from ..data.text_file import STANDARD_INPUT
from ..data.writers import Write
from ..errors import CrossheadError, InputError
from ..evaluation.trained_columns import Columns, trained_columns
from .options import Files, Layout, Loading
from .plain import PLAIN

logger = logging.getLogger("crosshead")

MARKUP = (".md", ".markdown", ".html", ".htm", ".xml")  # their code blocks span lines
# Rows wait here for their results, with all their other columns.
HELD_CHARACTERS = 5_000_000
CELL_OVERHEAD = 100

Context = tuple[str | None, Path | None]  # as text, or in a file


def predict(
    task: str,
    texts: list[str] | None,
    files: Files,
    layout: Layout,
    loading: Loading,
    context: Context = (None, None),
    **options: Any,
) -> None:
    """All that can be found wrong with the files is found before the model is loaded."""
    format = output_format(files.output, task, files.json)
    for read in (files.input, context[1]):
        if read and files.output and is_same(read, files.output):
            raise CrossheadError(f"{files.output} is also the input. Write to another file.")
    if task == "embed" and layout.pair_column:
        raise CrossheadError("embed reads one text a row. Leave out --pair-column.")
    shared = read_context(context, layout)
    trained = trained_columns(loading.model, task) if shared is None else Columns()
    table = open_input(task, texts, files, layout, trained)
    chosen = Columns(layout.column or [], layout.pair_column).completed(trained, table)
    inputs = Inputs(table, task, chosen.columns, chosen.pair_column, shared)
    draft = Draft(files.output) if files.output else None
    run = Run(inputs)
    try:
        with writing(draft.path if draft else None, format, table, PLAIN[task]) as write:
            model = crosshead.load(task=task, **vars(loading), **options)
            stopped = run.write_all(model, write)
        run.intact = True  # the writer has closed, so what it wrote can be opened
        if stopped:
            raise stopped
        if draft:
            draft.finish()
    except BrokenPipeError:
        raise
    except OSError as error:
        problem = f"{error.strerror or error}, while writing {files.output or 'the output'}."
        raise CrossheadError(f"{problem} {run.how_far(draft)}") from error
    except CrossheadError as error:
        raise CrossheadError(
            f"{error} {run.how_far(draft)}" if run.done or (run.started and draft) else str(error)
        ) from error
    except KeyboardInterrupt:
        logger.error("Interrupted. %s", run.how_far(draft))
        raise
    finally:
        if draft:
            draft.discard()


class Run:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.table = inputs, inputs.table
        self.done = self.last = 0
        self.started = self.intact = False

    def write_all(self, model: Any, write: Write) -> BaseException | None:
        """Returns whatever stopped it early, so that the writer can first close in good order."""
        self.started = True
        try:
            for row, fields, empty in self._results(model):
                write(row, fields, empty)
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
            raise CrossheadError(f"{self.table.place(row.number)}: {error.problem}") from error

    def how_far(self, draft: Draft | None) -> str:
        if not self.done:
            return "No row was finished."
        kept = f" They are in {draft.set_aside()}." if draft and self.intact else ""
        return f"{self.done:,} rows were finished, up to {self.table.unit} {self.last}.{kept}"


def fields_of(result: Any) -> dict[str, Any]:
    """The task's own fields first. A vector needs no copying, and asdict is slow at it."""
    fields = dict(vars(result)) if hasattr(result, "vector") else asdict(result)
    shared = {name: fields.pop(name) for name in ("truncated", "warnings")}
    return fields | shared


def open_input(
    task: str, texts: list[str] | None, files: Files, layout: Layout, trained: Columns
) -> Table:
    if texts and files.input:
        raise CrossheadError("Give the text as arguments or with --input, not both.")
    if texts:
        for text in texts:
            if "." in text and os.path.isfile(text):
                logger.warning("%s is taken as text. To read that file, use --input.", text)
        return of_texts(Path("the command"), texts, unit="text")
    if not files.input and (sys.stdin is None or sys.stdin.isatty()):
        raise CrossheadError("There is no text. Give it as arguments, with --input, or in a pipe.")
    columns = [*(layout.column or ()), *filter(None, [layout.pair_column])]
    marked_up = task == "translate" and files.input and files.input.suffix.lower() in MARKUP
    return open_table(
        files.input or STANDARD_INPUT,
        format=layout.format,
        default_format="tsv" if columns else "text",
        encoding=layout.encoding,
        sheet=layout.sheet,
        header=layout.header,
        expected=[*columns, *trained.inputs],
        whole=(task == "summarize" or bool(marked_up)) if files.whole is None else files.whole,
    )


def read_context(context: Context, layout: Layout) -> str | None:
    text, path = context
    if text is not None and path:
        raise CrossheadError("Give --context or --context-file, not both.")
    return read_whole(path, layout.encoding) if path else text


def is_same(first: Path, second: Path) -> bool:
    return os.path.isfile(first) and os.path.exists(second) and os.path.samefile(first, second)


def stream_text(prompt: str, loading: Loading, **options: Any) -> None:
    generate: Any = crosshead.load(task="generate", **vars(loading), **options)
    stream = generate.stream(prompt)
    for piece in stream:
        print(piece, end="", flush=True)
    print(flush=True)
    for warning in stream.result.warnings:
        logger.warning("%s", warning)
