"""`crosshead.evaluate`: a task's standard metric on a user's file."""

import os
from pathlib import Path
from typing import Any, Unpack

from ..declarations import ANY_TASK_OPTION, TaskOptions, declaration_of
from ..declarations.declaration import CallOptions
from ..declarations.shared import ExampleOptions, RuntimeOptions
from ..errors import CrossheadError, OptionError, OptionName
from ..options import File, check_options, documented, options_of, take_options
from ..text.languages import with_file_languages
from .examples import READERS, open_examples, unlabelled
from .metrics import Report
from .trained_columns import trained_columns


class ScoringOptions(ExampleOptions, RuntimeOptions): ...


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
    given = {name: value for name, value in given.items() if value is not None}
    own = check_options(task, declaration.options, given)
    if reading["target_file"] and not declaration.writes_text:
        raise OptionError("{target_file} is for tasks that write text. Leave it out.")
    trained = trained_columns(model, task)
    table, spec, read = open_examples(task, Path(data), reading, trained, whole=True)
    every = list(read(table, spec))
    usable = [example for example in every if example.expected is not None]
    if not usable:
        raise OptionError("No row of {} has a right answer. Check {label_column}.", table.name)

    # Only now, so that a fault in the file is reported without waiting for PyTorch.
    from ..tasks.loading import load
    from . import measures

    if spec.target_file and "target" in declaration.task_class.options and "prefix" not in own:
        own = with_file_languages(own, table.path, spec.target_file)
    model = declaration.task_class.default_model(**own) if model is None else model
    if read is not unlabelled:
        loaded, measure = load(model, task, **runtime, **own), getattr(measures, task)
    elif extra := own.keys() - options_of(CallOptions).keys():
        unused = OptionName(min(extra))
        raise OptionError("{} is scored by perplexity, which has no option {}.", task, unused)
    else:
        loaded, measure = measures.load_scorer(model, **runtime), measures.perplexity
    if measure is measures.classify and measures.allows_several(loaded):  # none is then an answer
        usable = [example._replace(expected=example.expected or []) for example in every]
    run = measures.EvaluationRun(loaded, table, usable)
    scores = measure(run)
    counts = {"examples": len(run.examples), "skipped": len(every) - len(run.examples)}
    counts["truncated"] = run.truncated
    return {"task": task, "model": os.fspath(model), **counts, **scores}
