"""One Transformer that reads like the textbook, loads real checkpoints and is fast on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import CrossheadError

if TYPE_CHECKING:
    from . import nn
    from .checkpoints.loading import load_body, load_model
    from .checkpoints.saving import save
    from .evaluation.evaluate import evaluate
    from .tasks.answer import Answer, Span
    from .tasks.classify import Classification
    from .tasks.embed import Embedding
    from .tasks.fill import Candidate, Filling
    from .tasks.generate import Stream
    from .tasks.generation_task import Generation
    from .tasks.loading import load
    from .tasks.tag import Entity, Tagging
    from .tasks.task import Task
    from .training.publishing.result import Training
    from .training.train import train
    from .viewing.alignment import Alignment
    from .viewing.result import View
    from .viewing.switching import heads_off
    from .viewing.view import view

__all__ = [
    "Alignment",
    "Answer",
    "Candidate",
    "Classification",
    "CrossheadError",
    "Embedding",
    "Entity",
    "Filling",
    "Generation",
    "Span",
    "Stream",
    "Tagging",
    "Task",
    "Training",
    "View",
    "evaluate",
    "heads_off",
    "load",
    "load_body",
    "load_model",
    "nn",
    "save",
    "train",
    "view",
]

# Imported on first use, so that `crosshead --help` does not wait for PyTorch.
_HOMES = {
    "Task": "tasks.task",
    "Stream": "tasks.generate",
    "Span": "tasks.answer",
    "Entity": "tasks.tag",
    "Candidate": "tasks.fill",
    "Answer": "tasks.answer",
    "Classification": "tasks.classify",
    "Embedding": "tasks.embed",
    "Filling": "tasks.fill",
    "Generation": "tasks.generation_task",
    "Tagging": "tasks.tag",
    "Training": "training.publishing.result",
    "train": "training.train",
    "evaluate": "evaluation.evaluate",
    "load": "tasks.loading",
    "load_body": "checkpoints.loading",
    "load_model": "checkpoints.loading",
    "save": "checkpoints.saving",
    "Alignment": "viewing.alignment",
    "View": "viewing.result",
    "heads_off": "viewing.switching",
    "view": "viewing.view",
}


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module(".nn", __name__)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
