"""`crosshead.evaluate`: a task's standard metric on a user's file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..data.reading import open_table
from ..errors import CrossheadError
from . import examples
from .examples import Choices, Read
from .metrics import Report
from .trained_columns import Columns, listed, trained_columns

File = str | os.PathLike[str]

# For each task: how its examples are read, and the format of a file whose extension says nothing.
READERS: dict[str, tuple[Read, str]] = {
    "classify": (examples.labelled, "tsv"),
    "tag": (examples.tagged, "conll"),
    "answer": (examples.questions, "tsv"),
    "fill": (examples.unlabelled, "text"),
    "translate": (examples.parallel, "text"),
    "summarize": (examples.parallel, "text"),
    "generate": (examples.unlabelled, "text"),
    "embed": (examples.labelled, "tsv"),
}


def evaluate(
    task: str,
    data: File,
    model: File | None = None,
    *,
    target_file: File | None = None,
    column: str | Sequence[str] | None = None,
    pair_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    format: str | None = None,
    header: bool | None = None,
    precision: str = "auto",
    device: str | None = None,
    threads: int | None = None,
    **options: Any,
) -> Report:
    """Score `model`, or the task's default one. Other `options` are the task's own."""
    if task not in READERS:
        raise CrossheadError(f"There is no task {task!r}. Choose from: {', '.join(READERS)}.")
    if not isinstance(data, str | os.PathLike):
        raise CrossheadError(f"data is the path of a file, not {type(data).__name__}.")
    read, default_format = READERS[task]
    if target_file and task not in ("translate", "summarize", "generate"):
        raise CrossheadError("--target-file is for tasks that write text. Leave it out.")
    given = Columns(listed(column), pair_column, listed(label_column))
    trained = trained_columns(model, task)
    table = open_table(
        Path(data),
        format=format,
        default_format="tsv" if given.names and default_format == "text" else default_format,
        encoding=encoding,
        sheet=sheet,
        header=header,
        expected=[*given.names, *trained.names],
        whole=read is examples.unlabelled and not target_file,
    )
    targets = Path(target_file) if target_file else None
    chosen = vars(given.completed(trained, table))
    choices = Choices(**chosen, target_file=targets, encoding=encoding)
    if task == "generate" and examples.has_completions(table, choices):
        read = examples.parallel
    every = list(read(table, choices))
    usable = [example for example in every if example.expected is not None]
    if not usable:
        raise CrossheadError(f"No row of {table.name} has a right answer. Check --label-column.")

    # Only now, so that a fault in the file is reported without waiting for PyTorch.
    from ..tasks.languages import with_file_languages
    from ..tasks.loading import TASKS, load
    from . import measures

    options = {name: value for name, value in options.items() if value is not None}
    if task == "translate" and targets and "prefix" not in options:
        options = with_file_languages(options, table.path, targets)
    model = TASKS[task].default_model(**options) if model is None else model
    settings: dict[str, Any] = {"precision": precision, "device": device, "threads": threads}
    if read is not examples.unlabelled:
        loaded, measure = load(model, task, **settings, **options), getattr(measures, task)
    elif options:
        raise CrossheadError(f"{task} is scored by perplexity, which has no option {min(options)}.")
    else:
        loaded, measure = measures.load_scorer(model, **settings), measures.perplexity
    if task == "classify" and measures.allows_several(loaded, options):  # none is then an answer
        usable = [example._replace(expected=example.expected or []) for example in every]
    trial = measures.Trial(loaded, table, usable, options)
    scores = measure(trial)
    counts = {
        "examples": len(usable),
        "skipped": len(every) - len(usable),
        "truncated": trial.truncated,
    }
    return {"task": task, "model": os.fspath(model), **counts, **scores}
