"""What every prediction command does: read rows, run a task, write each row with its result."""

import os
import time
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import crosshead

from ..data.draft import Draft, OutputInUseError
from ..data.output import CELL_FORMATS, RECORD_FORMATS, output_format, writing
from ..data.parts import PartsTable
from ..declarations.declaration import Declaration
from ..errors import CrossheadError, OptionError, logger
from .bulk_run import MakeBulk, Run
from .groups import items_of
from .inputs import open_inputs
from .journal import Journal, can_resume, is_stored


def predict(
    task: Declaration,
    texts: list[str],
    files: dict[str, Any],
    options: dict[str, Any],
    to_folder: bool = False,
) -> None:
    """Run the task on every input. The files are checked before the model is loaded.

    `to_folder` says that the output's name ended in a slash.
    """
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
        is_folder = to_folder or output.is_dir() or not (output.suffix or output.exists())
        format = "parts" if is_folder and format == "text" else format
    if to_folder and format != "parts":
        raise OptionError(
            "Only a folder of parts can be written as a folder. Give a file as {output}."
        )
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
    except OutputInUseError:
        if run.journal:
            run.journal.finish()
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

    remote = actors.ActorModel(task.name, options)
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
