"""`crosshead.load`: from a model's name to something that does a job."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack, overload

from ..checkpoints.checkpoint import Checkpoint
from ..declarations import ANY_TASK_OPTION, TASKS, TaskOptions, declaration_of
from ..declarations.shared import RuntimeOptions
from ..errors import CrossheadError, OptionError
from ..nn import Encoder, EncoderDecoder, LanguageModel
from ..options import File, documented, take_options
from ..runtime.settings import Runtime
from .answer import Answerer
from .chat import Chat
from .classify import Classifier
from .embed import Embedder
from .extract import Extractor
from .fill import Filler
from .generate import Generator
from .summarize import Summarizer
from .tag import Tagger
from .task import Task
from .translate import Translator

Model = File | None


class LoadOptions(RuntimeOptions, TaskOptions): ...


@overload
def load(model: Model = ..., task: None = ..., **options: Unpack[LoadOptions]) -> Task[Any]: ...
@overload
def load(
    model: Model = ..., task: Literal["classify"] = ..., **options: Unpack[LoadOptions]
) -> Classifier: ...
@overload
def load(
    model: Model = ..., task: Literal["tag"] = ..., **options: Unpack[LoadOptions]
) -> Tagger: ...
@overload
def load(
    model: Model = ..., task: Literal["answer"] = ..., **options: Unpack[LoadOptions]
) -> Answerer: ...
@overload
def load(
    model: Model = ..., task: Literal["fill"] = ..., **options: Unpack[LoadOptions]
) -> Filler: ...
@overload
def load(
    model: Model = ..., task: Literal["translate"] = ..., **options: Unpack[LoadOptions]
) -> Translator: ...
@overload
def load(
    model: Model = ..., task: Literal["summarize"] = ..., **options: Unpack[LoadOptions]
) -> Summarizer: ...
@overload
def load(
    model: Model = ..., task: Literal["generate"] = ..., **options: Unpack[LoadOptions]
) -> Generator: ...
@overload
def load(
    model: Model = ..., task: Literal["chat"] = ..., **options: Unpack[LoadOptions]
) -> Chat: ...
@overload
def load(
    model: Model = ..., task: Literal["extract"] = ..., **options: Unpack[LoadOptions]
) -> Extractor: ...
@overload
def load(
    model: Model = ..., task: Literal["embed"] = ..., **options: Unpack[LoadOptions]
) -> Embedder: ...
@overload
def load(
    model: Model = ..., task: str | None = ..., **options: Unpack[LoadOptions]
) -> Task[Any]: ...
@documented(RuntimeOptions, ANY_TASK_OPTION, more=True)
def load(model: Model = None, task: str | None = None, **options: Any) -> Task[Any]:
    """Load a model, and return a task to call with texts.

    model: A folder, or a hub name with an optional `@revision`. By default, the task's own.
    task: Such as "classify" or "translate". By default, the one that the checkpoint is for.
    """
    if model is None and task is None:
        raise CrossheadError(f"Give a model, or one of these tasks: {', '.join(TASKS)}.")
    kind = None if task is None else declaration_of(task).task_class
    runtime = Runtime(**take_options(RuntimeOptions, options))
    options = {name: value for name, value in options.items() if value is not None}
    name: Any = kind.default_model(**options) if kind and model is None else model
    checkpoint = Checkpoint(name)
    if not (kind := kind or task_of(checkpoint, options)):
        raise OptionError(
            "{} does not say which task it is for: {}. Pass {task} with one of: {}.",
            *(checkpoint.name, checkpoint.describe_head(), ", ".join(TASKS)),
        )
    loaded = kind.class_for(checkpoint)(checkpoint, runtime, options)
    loaded._is_default = model is None
    return loaded


def task_of(checkpoint: Checkpoint, options: Mapping[str, Any]) -> type[Task[Any]] | None:
    """The task that a checkpoint is meant for, if its files or the options say."""
    head, build = checkpoint.head, checkpoint.family.build
    if (trained := str(checkpoint.manifest.get("task"))) in TASKS:
        return TASKS[trained].task_class
    if (checkpoint.sentence_folder / "modules.json").exists() and head is not Classifier.head:
        return Embedder
    for task in (Classifier, Tagger, Answerer):
        if head is task.head:
            return task
    if checkpoint.family.chats and checkpoint.has_chat_template:
        return Classifier if "labels" in options else Chat
    if head is LanguageModel and build is not EncoderDecoder:
        return Filler if build is Encoder else Generator
    declared = {name.partition("_")[0] for name in checkpoint.task_parameters}
    if checkpoint.family.translates_only or "target" in options or declared == {"translation"}:
        return Translator
    return Summarizer if head is LanguageModel and declared == {"summarization"} else None


def tasks_of(checkpoint: Checkpoint) -> list[type[Task[Any]]]:
    """Every task that a checkpoint can do, the one that it is meant for first."""
    if meant := task_of(checkpoint, {}):
        tasks = [meant]
    elif checkpoint.head is LanguageModel and checkpoint.family.build is EncoderDecoder:
        tasks = [Translator] if checkpoint.family.task_prefixes else []
        tasks += Summarizer, Generator
    else:
        tasks = [Embedder]
    others = (task.task_class for task in TASKS.values())
    tasks += [task for task in others if task not in tasks and task.also_suits(checkpoint)]
    return [task.class_for(checkpoint) for task in tasks]
