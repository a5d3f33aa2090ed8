"""One Transformer that reads like the textbook, loads real checkpoints and is fast on a CPU.

Start with `load`, which gives a task to call with texts, or with `train`, `evaluate`,
`review`, `search` or `view`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .declarations.answer import Answer, Span
from .declarations.chat import Extraction, Reply
from .declarations.classify import Classification
from .declarations.embed import Embedding
from .declarations.fill import Candidate, Filling
from .declarations.generation import Generation
from .declarations.review import ReviewedRow
from .declarations.search import Hit
from .declarations.tag import Entity, Tagging
from .errors import CrossheadError

if TYPE_CHECKING:
    from . import nn
    from . import ray as ray
    from .checkpoints.loading import load_body, load_model
    from .checkpoints.saving import save
    from .evaluation.evaluate import evaluate
    from .retrieval.search import search
    from .tasks.answer import Answerer
    from .tasks.chat import Chat, Conversation
    from .tasks.classify import Classifier
    from .tasks.embed import Embedder
    from .tasks.extract import Extractor
    from .tasks.fill import Filler
    from .tasks.generate import Generator, Stream
    from .tasks.loading import load
    from .tasks.summarize import Summarizer
    from .tasks.tag import Tagger
    from .tasks.task import Task
    from .tasks.translate import Translator
    from .tasks.translate_document import TranslatedDocument
    from .training.publishing.result import Training
    from .training.reviewing.review import review
    from .training.train import train
    from .viewing.alignment import Alignment
    from .viewing.attribution import Attribution
    from .viewing.result import View
    from .viewing.switching import heads_off
    from .viewing.view import view

__all__ = [
    "Alignment", "Answer", "Answerer", "Attribution", "Candidate", "Chat", "Classification",
    "Classifier",
    "Conversation", "CrossheadError", "Embedder", "Embedding", "Entity", "Extraction", "Extractor",
    "Filler", "Filling", "Generation", "Generator", "Hit", "Reply", "ReviewedRow", "Span", "Stream",
    "Summarizer", "Tagger", "Tagging", "Task", "Training", "TranslatedDocument", "Translator",
    "View", "evaluate", "heads_off", "load", "load_body", "load_model", "nn", "review", "save",
    "search", "train", "view",
]  # fmt: skip

# Imported on first use, so that `crosshead --help` does not wait for PyTorch.
_HOMES = {
    "Conversation": "tasks.chat",
    "Stream": "tasks.generate",
    "TranslatedDocument": "tasks.translate_document",
    "Training": "training.publishing.result",
    "train": "training.train",
    "review": "training.reviewing.review",
    "search": "retrieval.search",
    "evaluate": "evaluation.evaluate",
    "load_body": "checkpoints.loading",
    "load_model": "checkpoints.loading",
    "save": "checkpoints.saving",
    "Alignment": "viewing.alignment",
    "Attribution": "viewing.attribution",
    "View": "viewing.result",
    "heads_off": "viewing.switching",
    "view": "viewing.view",
}


def __getattr__(name: str) -> Any:
    if name in ("nn", "ray"):  # `ray` is an extra, so `import *` leaves it out
        return import_module(f".{name}", __name__)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = _HOMES.get(name, "tasks.loading")  # `load`, and the class of every task
    return getattr(import_module(f".{home}", __name__), name)


def __dir__() -> list[str]:
    return __all__
