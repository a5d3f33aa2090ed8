"""What every prediction command does: read rows, run a task, write each row with its result."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import crosshead

from ..data.columns import QuestionInputs
from ..data.draft import Draft
from ..data.output import CELL_FORMATS, RECORD_FORMATS, output_format, writing
from ..data.reading import rough_count
from ..data.table import Row, as_text
from ..data.writers import Write
from ..declarations.declaration import Declaration, fields_of
from ..errors import CrossheadError, InputError, OptionError, logger
from .inputs import RowInputs, open_inputs

# Rows wait here for their results, with all their other columns.
HELD_CHARACTERS = 5_000_000
CELL_OVERHEAD = 100


def predict(
    task: Declaration, texts: list[str], files: dict[str, Any], options: dict[str, Any]
) -> None:
    """Run the task on every input. The files are checked before the model is loaded."""
    output = files["output"]
    has_vectors = "vector" in task.result.__dataclass_fields__
    format = output_format(output, task.name, files["json"], has_vectors)
    inputs = open_inputs(task, texts, files, options["model"])
    table = inputs.table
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
    def __init__(self, inputs: RowInputs, columns: Callable[..., Any] | None) -> None:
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
        own = 1 if isinstance(self.inputs, QuestionInputs) else 0  # the row's part of a pair

        def read() -> Iterator[object]:
            held = 0
            for row in self.table.rows:
                given = self.inputs(row)
                text = given if isinstance(given, str) else given[own]
                waiting.append((row, not text.strip()))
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
