"""What every prediction command does: read rows, run a task, write each row with its result."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import crosshead

from ..data.draft import Draft
from ..data.output import CELL_FORMATS, RECORD_FORMATS, output_format, writing
from ..data.parts import PartsTable
from ..data.reading import rough_count
from ..data.writers import ERROR, Fields, Write
from ..declarations.declaration import Declaration, fields_of
from ..errors import CrossheadError, OptionError, logger
from .groups import items_of
from .inputs import RowInputs, open_inputs
from .journal import Journal, can_resume, is_stored

if TYPE_CHECKING:  # it imports PyTorch
    from .bulk import Bulk

MakeBulk = Callable[[Journal | None, bool, int | None], "Bulk"]


def predict(
    task: Declaration, texts: list[str], files: dict[str, Any], options: dict[str, Any]
) -> None:
    """Run the task on every input. The files are checked before the model is loaded."""
    output, began, skips = files["output"], time.monotonic(), files["on_error"] == "skip"
    has_vectors = "vector" in task.result.__dataclass_fields__
    format = output_format(output, task.name, files["json"], has_vectors)
    if files["ray"] is not None and not is_stored(files["input"]):
        raise OptionError("{ray} needs a file or a folder as {input}.")
    inputs, is_resumable = open_inputs(task, texts, files, options["model"]), can_resume(files)
    table = inputs.table
    if output and isinstance(table, PartsTable):
        if table.path.resolve() in (output.resolve(), *output.resolve().parents):
            raise CrossheadError(
                f"{output} would be a part of the input. Write outside {table.name}."
            )
        is_folder = output.is_dir() or not (output.suffix or output.exists())
        format = "parts" if is_folder and format == "text" else format
    draft = Draft(output, is_folder=format == "parts") if output else None
    is_table = format in (*CELL_FORMATS, "parquet", "parts")
    is_table |= format in RECORD_FORMATS and table.format != "text"
    run = Run(task, inputs, is_table, skips)
    try:
        with ExitStack() as stack:
            schema = cache(lambda: schema_of(model, skips))
            place = draft.path if draft else None
            write = stack.enter_context(
                writing(place, format, table, task.plain, task.hidden_columns, schema)
            )
            model, make_bulk = loaded(task, texts, files, options, stack)
            run.journal = Journal(draft, model, files) if draft and is_resumable else None
            stopped = run.write_all(model, make_bulk, write)
        run.intact = True  # the writer has closed, so what it wrote can be opened
        if stopped:
            raise stopped
        if draft:
            draft.finish()
        if run.journal:
            run.journal.finish()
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
    if files["input"] or output:
        where = f"is in {output}" if output else "was printed"
        where += f", from {origin(model)}" * has_vectors  # they suit no other model
        logger.info("%s", run.summary(time.monotonic() - began, where), extra={"is_last": True})


def loaded(
    task: Declaration,
    texts: list[str],
    files: dict[str, Any],
    options: dict[str, Any],
    stack: ExitStack,
) -> tuple[Any, MakeBulk]:
    """The model, and what runs it: this process, or a cluster that `stack` holds open."""
    if files["ray"] is None:
        from .bulk import Bulk

        model = crosshead.load(task=task.name, **options)
        return model, partial(Bulk, model)
    from ..ray import actors
    from .ray_bulk import RayBulk, quietly_connected

    remote = actors.Model(task.name, options)
    stack.enter_context(quietly_connected(files["ray"]))
    reopen = partial(open_inputs, task, texts, files, options["model"])
    return remote.task, partial(RayBulk, remote, lambda: items_of(reopen()))


def schema_of(model: Any, skips: bool) -> Any:
    from ..declarations.result_schema import result_schema

    schema = result_schema(model.declaration, model.defaults, skips)
    return schema.with_metadata({"crosshead.model": origin(model)})


def origin(model: Any) -> str:
    """A hub model with its commit, or a folder without the path that only this machine has."""
    name = model.checkpoint.pinned_name
    return os.path.basename(name) if os.path.isabs(name) else name


class Run:
    def __init__(self, task: Declaration, inputs: RowInputs, is_table: bool, skips: bool) -> None:
        self.inputs, self.table, self.skips = inputs, inputs.table, skips
        self.columns = task.columns if is_table else None
        self.journal: Journal | None = None
        self.done = self.last = self.resumed = self.warned = self.skipped = 0
        self.started = self.intact = False

    def write_all(self, model: Any, make_bulk: MakeBulk, write: Write) -> BaseException | None:
        """Write each result. Returns any error, so that the writer can close first."""
        self.started = True
        total = rough_count(self.table) if sys.stderr.isatty() else None
        bulk, blank = make_bulk(self.journal, self.skips, total), None
        try:
            for item, fields in bulk.results(items_of(self.inputs)):
                (row, empty), error = item.owner, fields.get(ERROR)
                if error:
                    fields = blank = blank or blank_result(model)
                self.resumed, self.skipped = bulk.resumed, self.skipped + bool(error)
                warnings = [] if empty or error else fields["warnings"]
                self.warned += bool(warnings)
                if self.done >= self.resumed:  # the others were shown by the run that made them
                    for warning in [error] if error else (f"{item.place}: {x}" for x in warnings):
                        logger.warning("%s", warning)
                fields = self.columns(fields, model.defaults) if self.columns else fields
                write(row, {**fields, ERROR: error} if self.skips else fields, empty or bool(error))
                self.done, self.last = self.done + 1, row.number
        except (CrossheadError, OSError, KeyboardInterrupt) as error:
            return error
        return None

    def how_far(self, draft: Draft | None) -> str:
        """Keep what a run that has stopped had finished, and say what that is."""
        if self.journal:
            with suppress(OSError):  # the disk may be full
                self.journal.commit()
        cure = " --resume goes on from there." if self.journal and self.journal.has_results else ""
        if not self.done:
            return "No row was finished."
        kept = draft.set_aside() if draft and self.intact and not draft.is_folder else None
        if self.journal and kept:
            with suppress(OSError):
                self.journal.note_partial(kept)
        last = self.table.place(self.last) if isinstance(self.table, PartsTable) else None
        finished = (
            f"{self.done:,} rows were finished, up to {last or f'{self.table.unit} {self.last}'}."
        )
        return finished + (f" They are in {kept}." if kept else "") + cure

    def summary(self, seconds: float, where: str) -> str:
        counts = {"from an earlier run": self.resumed, "skipped": self.skipped}
        others = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
        rows = f"{self.done:,} row{'s' * (self.done != 1)} in {duration(seconds)}"
        return f"{rows}, {self.warned or 'none'} with warnings{others}. The output {where}."


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


def blank_result(model: Any) -> Fields:
    """What stands in a skipped row's place. A vector of NaN keeps an array's rows in step."""
    fields = fields_of(model([None])[0])
    if "vector" in fields:
        return {**fields, "vector": [float("nan")] * len(model("").vector)}
    return fields
