"""One Transformer that reads like the textbook, loads real checkpoints and is fast on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import CrossheadError

if TYPE_CHECKING:
    from . import nn
    from .checkpoints.loading import load_body, load_model
    from .checkpoints.saving import save
    from .evaluation.evaluate import evaluate
    from .tasks.answer import Answer
    from .tasks.classify import Classification
    from .tasks.embed import Embedding
    from .tasks.fill import Filling
    from .tasks.loading import load
    from .tasks.tag import Tagging
    from .tasks.writer import Generation

__all__ = [
    "Answer",
    "Classification",
    "CrossheadError",
    "Embedding",
    "Filling",
    "Generation",
    "Tagging",
    "evaluate",
    "load",
    "load_body",
    "load_model",
    "nn",
    "save",
]

# Imported on first use, so that `crosshead --help` does not wait for PyTorch.
_HOMES = {
    "Answer": "tasks.answer",
    "Classification": "tasks.classify",
    "Embedding": "tasks.embed",
    "Filling": "tasks.fill",
    "Generation": "tasks.writer",
    "Tagging": "tasks.tag",
    "evaluate": "evaluation.evaluate",
    "load": "tasks.loading",
    "load_body": "checkpoints.loading",
    "load_model": "checkpoints.loading",
    "save": "checkpoints.saving",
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
