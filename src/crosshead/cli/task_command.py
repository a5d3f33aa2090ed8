"""Makes a task's subcommand, which streams one text, translates a document or predicts rows."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypedDict

from typer import Argument

import crosshead

from ..declarations.declaration import Declaration
from ..declarations.generation import TRANSLATE
from ..declarations.shared import (
    ErrorOptions,
    ModelOptions,
    PlainTextOptions,
    RuntimeOptions,
    TableOptions,
)
from ..errors import OptionError
from ..options import File, Option, check_options, options_of, take_options
from .document import document_format, translate
from .flags import with_flags
from .predict import predict
from .streaming import converse, show

Texts = Annotated[list[str] | None, Argument(metavar="TEXT", help="Or use --input, or a pipe.")]


class ContextOptions(TypedDict, total=False):
    context: Annotated[str | None, Option("The text that holds the answer.")]
    context_file: Annotated[File | None, Option("The same, from a file or a folder.")]


class PromptOptions(TypedDict, total=False):
    prompt: Annotated[str | None, Option('What to ask of each row, as in "Summarise: {review}".')]


class InputOutputOptions(TypedDict, total=False):
    input: Annotated[File | None, Option("Text, a table, a document, or a folder of those.")]
    output: Annotated[
        File | None, Option("A file, in the format of its extension, or a folder of parts.")
    ]
    json: Annotated[bool | None, Option("Write JSON Lines, one object per input.", flag="--json")]
    resume: Annotated[bool | None, Option("Go on with a run that was stopped.", flag="--resume")]
    ray: Annotated[
        str | None, Option("Share the work among a Ray cluster: its HOST:PORT, auto, or local.")
    ]


def task_command(task: Declaration) -> Callable[..., None]:
    """The task's subcommand. A task that streams shows a single text's result as it is written."""
    groups: list[type] = [ContextOptions] if task.inputs.context else []
    groups += [PromptOptions] if task.inputs.messages else []
    groups += [InputOutputOptions, ErrorOptions, PlainTextOptions, TableOptions]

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
        to_folder = (files["output"] or "").endswith(("/", os.sep))
        for name in ("input", "output", "context_file"):
            files[name] = None if files[name] is None else Path(files[name])
        if task is TRANSLATE and not texts and (format := document_format(files)):
            if files["ray"] is not None:
                raise OptionError("{ray} is for rows, and not for one document. Leave it out.")
            return translate(format, files, options)
        predict(task, texts or [], files, options, to_folder)

    return command
