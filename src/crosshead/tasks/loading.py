"""`crosshead.load`: from a model's name to something that does a job."""

import os
from typing import Any

import torch

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError
from ..nn import SequenceClassifier
from ..runtime.settings import Runtime
from . import directions
from .classify import Classifier
from .task import Task
from .translate import Translator

TASKS: dict[str, type[Task[Any]]] = {task.name: task for task in (Classifier, Translator)}


def load(
    model: str | os.PathLike[str] | None = None,
    task: str | None = None,
    *,
    precision: str = "auto",
    device: str | torch.device | None = None,
    threads: int | None = None,
    source: str | None = None,
    target: str | None = None,
) -> Task[Any]:
    """Load a folder, or a hub name with an optional `@revision`, ready to predict.

    The task follows from the checkpoint where its head says so; a task with no model gets its
    default one. `source` and `target` are a translator's usual languages.
    """
    if task not in (None, *TASKS) or (model is None and task is None):
        raise CrossheadError(f"Give a model, or one of these tasks: {', '.join(TASKS)}.")
    runtime = Runtime(precision, device, threads)
    if model is None:
        translating = task == Translator.name
        model = (
            directions.default_model(source, target)
            if translating
            else TASKS[str(task)].default_model
        )
    checkpoint = Checkpoint(model)
    kind = TASKS[task or task_of(checkpoint, has_languages=bool(source or target))]
    if kind is Translator:
        return Translator(checkpoint, runtime, source, target)
    if source or target:
        raise CrossheadError(
            f"source and target are for translate, not {kind.name}. Leave them out."
        )
    return kind(checkpoint, runtime)


def task_of(checkpoint: Checkpoint, has_languages: bool) -> str:
    if checkpoint.head is SequenceClassifier:
        return Classifier.name
    if checkpoint.family.model_type == "marian" or has_languages:
        return Translator.name
    raise CrossheadError(
        f"{checkpoint.name} does not say which task it is for: {checkpoint.describe_head()}. "
        f"Pass task= with one of: {', '.join(TASKS)}."
    )
