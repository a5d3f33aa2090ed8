"""Builds the command: one subcommand for each declared task, and the others."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import crosshead

from ..data.writers import to_json
from ..declarations import TASKS, TaskOptions
from ..declarations.generation import SamplingOptions
from ..declarations.shared import ExampleOptions, ModelOptions, ReportOptions, RuntimeOptions
from ..declarations.training import TrainOptions
from ..options import options_of
from .cache import cache
from .flags import with_flags
from .report import TABLES, readable
from .review import review
from .search import search
from .serve import serve
from .task_command import task_command
from .version import before_any_command
from .view import view

SHOWN_LABELS = 20  # after training; its card has them all
TaskName = Annotated[str, Argument(metavar="TASK", help="The model's command, such as classify.")]
Data = Annotated[Path, Argument(metavar="DATA", help="Inputs, with the right answers.")]
AsJson = Annotated[bool, Option("--json", help="Write the result as one JSON object.")]


def application() -> Typer:
    """The command, with the tasks that are registered by now."""
    app = Typer(
        help="Put Transformers to work on your text: published ones, or ones that you train.",
        callback=before_any_command,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for task in TASKS.values():
        app.command(task.name, help=task.summary)(task_command(task))
    for command in (search, train, evaluate, review, view, serve, cache):
        app.command()(command)
    return app


@with_flags(TrainOptions)
def train(
    task: TaskName,
    data: Data,
    out: Annotated[Path, Option(help="The folder to write the model to.", readable=False)],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Train a model on a file: a new head, a fine-tune, or a whole Transformer."""
    training = crosshead.train(task, data, out, **options)
    if int(os.environ.get("RANK", 0)) == 0:  # under torchrun, one process speaks for all
        scores = {
            name if name in TABLES else f"validation {name}": value
            for name, value in training.scores.items()
            if not isinstance(value, str)
        }
        print(
            to_json(vars(training)) if as_json else readable({"model": out, **scores}, SHOWN_LABELS)
        )


# Scoring never samples, reads only the best answer, and has no metric for extract.
UNSCORED = {*options_of(SamplingOptions), "fields", "redact"}


@with_flags(
    ModelOptions, ExampleOptions, ReportOptions, TaskOptions, RuntimeOptions, without=UNSCORED
)
def evaluate(task: TaskName, data: Data, as_json: AsJson = False, **options: Any) -> None:
    """Score a model on a file, with the task's standard metric."""
    # A flag of another task does no harm where it only repeats that task's default.
    defaults = {name: option.default for name, option in options_of(TaskOptions).items()}
    given = {name: value for name, value in options.items() if value != defaults.get(name)}
    report = crosshead.evaluate(task, data, **given)
    print(to_json(report) if as_json else readable(report))
