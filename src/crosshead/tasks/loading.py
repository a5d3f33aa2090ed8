"""`crosshead.load`: from a model's name to something that does a job."""

import os
from collections.abc import Mapping
from typing import Any

import torch

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError
from ..nn import (
    Encoder,
    EncoderDecoder,
    LanguageModel,
    SequenceClassifier,
    SpanExtractor,
    TokenClassifier,
)
from ..runtime.settings import Runtime
from .answer import Answerer
from .classify import Classifier
from .embed import Embedder
from .fill import Filler
from .generate import Generator
from .summarize import Summarizer
from .tag import Tagger
from .task import Task
from .translate import Translator

TASKS: dict[str, type[Task[Any]]] = {
    task.name: task
    for task in (Classifier, Tagger, Answerer, Filler, Translator, Summarizer, Generator, Embedder)
}


def load(
    model: str | os.PathLike[str] | None = None,
    task: str | None = None,
    *,
    precision: str = "auto",
    device: str | torch.device | None = None,
    threads: int | None = None,
    **options: Any,
) -> Task[Any]:
    """Load a folder, or a hub name with an optional `@revision`, ready to predict.

    The task follows from the checkpoint where its head says so; a task with no model gets its
    default one. Other `options` are the task's own, and hold for every call that does not set them.
    """
    if task not in (None, *TASKS) or (model is None and task is None):
        raise CrossheadError(f"Give a model, or one of these tasks: {', '.join(TASKS)}.")
    runtime = Runtime(precision, device, threads)
    options = {name: value for name, value in options.items() if value is not None}
    checkpoint = Checkpoint(TASKS[str(task)].default_model(**options) if model is None else model)
    kind = TASKS[task] if task else task_of(checkpoint, options)
    return kind(checkpoint, runtime, options)


def task_of(checkpoint: Checkpoint, options: Mapping[str, Any]) -> type[Task[Any]]:
    head, build = checkpoint.head, checkpoint.family.build
    if (trained := str(checkpoint.manifest.get("task"))) in TASKS:
        return TASKS[trained]
    if (checkpoint.folder / "modules.json").exists() and head is not SequenceClassifier:
        return Embedder
    by_head: dict[object, type[Task[Any]]] = {
        SequenceClassifier: Classifier,
        TokenClassifier: Tagger,
        SpanExtractor: Answerer,
    }
    if head in by_head:
        return by_head[head]
    if head is LanguageModel and build is not EncoderDecoder:
        return Filler if build is Encoder else Generator
    task_parameters = {job.partition("_")[0] for job in checkpoint.task_parameters}
    if (
        checkpoint.family.model_type == "marian"
        or "target" in options
        or task_parameters == {"translation"}
    ):
        return Translator
    if head is LanguageModel and task_parameters == {"summarization"}:
        return Summarizer
    raise CrossheadError(
        f"{checkpoint.name} does not say which task it is for: {checkpoint.describe_head()}. "
        f"Pass task= with one of: {', '.join(TASKS)}."
    )
