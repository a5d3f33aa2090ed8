"""`crosshead.evaluate`: a task's standard metric on a user's file."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Unpack

from ..data.output import table_output
from ..declarations import ANY_TASK_OPTION, TaskOptions, declaration_of
from ..declarations.shared import ExampleOptions, ReportOptions, RuntimeOptions
from ..errors import CrossheadError, OptionError
from ..options import File, check_options, documented, take_options
from ..text.languages import with_file_languages
from .examples import READERS, UNFINISHED, open_examples, unlabelled
from .metrics import Report
from .trained_columns import trained_columns


class ScoringOptions(ExampleOptions, ReportOptions, RuntimeOptions): ...


class EvaluateOptions(ScoringOptions, TaskOptions): ...


@documented(ScoringOptions, ANY_TASK_OPTION, more=True)
def evaluate(
    task: str, data: File, model: File | None = None, **options: Unpack[EvaluateOptions]
) -> Report:
    """Score a model with the task's standard metrics, and return them in a dictionary.

    task: Such as "classify" or "translate".
    data: A file of inputs, with the right answers.
    model: A folder or a hub name. By default, the task's own.
    """
    declaration, given = declaration_of(task), dict[str, Any](options)
    if task not in READERS:
        raise CrossheadError(f"{task} cannot be scored. Choose from: {', '.join(READERS)}.")
    if not isinstance(data, str | os.PathLike):
        raise CrossheadError(f"data is the path of a file, not {type(data).__name__}.")
    reading, runtime = take_options(ExampleOptions, given), take_options(RuntimeOptions, given)
    reporting = take_options(ReportOptions, given)
    given = {name: value for name, value in given.items() if value is not None}
    own = check_options(task, declaration.options, given)
    if reading["target_file"] and not declaration.writes_text:
        raise OptionError("{target_file} is for tasks that write text. Leave it out.")
    if reporting["wanted_precision"] and task != "classify":
        raise OptionError("{wanted_precision} is for classify. Leave it out.")
    output = reporting["output"] and Path(reporting["output"])
    inputs = Path(data), reading["target_file"] and Path(reading["target_file"])
    with table_output(output, "evaluate", inputs) if output else nullcontext() as write:
        trained = trained_columns(model, task)
        table, spec, read = open_examples(task, Path(data), reading, trained, whole=True)
        if write and (read is unlabelled or task == "embed"):
            raise OptionError(
                "{} has no prediction to write beside a row. Leave out {output}.", task
            )
        rows = list(table.rows) if write else []
        table.rows = iter(rows) if write else table.rows
        every = list(read(table, spec))
        if all(example.expected is None for example in every):
            raise OptionError("No row of {} has a right answer. Check {label_column}.", table.name)

        # Only now, so that a fault in the file is reported without waiting for PyTorch.
        from . import measures

        if spec.target_file and "target" in declaration.task_class.options and "prefix" not in own:
            own = with_file_languages(own, table.path, spec.target_file)
        model = declaration.task_class.default_model(**own) if model is None else model
        loaded, measure = measures.load_for(task, model, read is unlabelled, runtime, own)
        if measure is measures.classify and measures.allows_several(loaded):  # none is an answer
            every = [
                one if one.detail == UNFINISHED else one._replace(expected=one.expected or [])
                for one in every
            ]
        usable = [example for example in every if example.expected is not None]
        run = measures.EvaluationRun(
            loaded, table, usable, reporting["wanted_precision"], bool(write)
        )
        scores = measure(run)
        if write:
            from .row_report import write_rows

            write_rows(write, run, rows, every, output, with_expected=bool(spec.target_file))
    counts = {"examples": len(run.examples), "skipped": len(every) - len(run.examples)}
    counts["truncated"] = run.truncated
    return {"task": task, "model": os.fspath(model), **counts, **scores}
