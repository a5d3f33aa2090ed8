"""What `search` takes and gives."""

from dataclasses import dataclass
from typing import Annotated

from ..options import File, Option
from .shared import ModelOptions, PlainTextOptions, RuntimeOptions, TableOptions

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


class SearchOptions(ModelOptions, PlainTextOptions, TableOptions, RuntimeOptions, total=False):
    top_k: Annotated[int | None, Option("How many passages to give.", 5, limits=(1, 1000))]
    rerank: Annotated[
        bool | None, Option("Score the best again, with a slower, better model.", flag="--rerank")
    ]
    reranker: Annotated[File | None, Option(f"That model, if not {RERANKER}.")]
    query_prompt: Annotated[str | None, Option("Text before the query, if not the model's own.")]
    passage_prompt: Annotated[str | None, Option("The same for each passage.")]


@dataclass(frozen=True, kw_only=True)
class Hit:
    """A passage that `search` found.

    text: The passage.
    score: Its vector's cosine with the query's or, with `rerank`, the chance that it is relevant.
    source: The file that holds it.
    place: Where it begins there, such as "line 12" or "page 3".
    start, end: Its characters in the file, in a table's cell, or in a document's text.
    """

    text: str
    score: float
    source: str
    place: str
    start: int
    end: int
