"""Stage 2: each task's objective chooses the head, tokenises the examples and defines the loss."""

from .answer import Answering
from .chat import Chatting
from .classify import Classifying
from .embed import Embedding
from .language import Filling, Generating
from .objective import Objective
from .seq2seq import Summarizing, Translating
from .tag import Tagging

__all__ = ["OBJECTIVES", "Objective"]

_ALL = (
    *(Classifying, Tagging, Answering, Filling, Generating),
    *(Translating, Summarizing, Chatting, Embedding),
)
OBJECTIVES: dict[str, type[Objective]] = {objective.name: objective for objective in _ALL}
