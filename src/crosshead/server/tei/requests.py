"""The bodies of requests, and how each route is described."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from ...declarations.embed import EmbedOptions
from ...options import options_of
from .. import bodies, shapes
from ..bodies import Many, Strict

EMBED = options_of(EmbedOptions)
OneOrTwo = Annotated[list[str], Field(min_length=1, max_length=2, fail_fast=True)]


class Truncating(Strict):
    truncate: bool | None = Field(
        None,
        description="True cuts a text that is too long, and false refuses it. By default an "
        "embedder cuts it, and a classifier reads all of it in windows.",
    )
    truncation_direction: bodies.Side = Field("right", description="Which end is cut off.")


class TeiEmbed(Truncating):
    inputs: str | Many[str] = Field(description="A text, or a list of them.")
    normalize: bool = Field(True, description="Scale each vector to length 1.")
    prompt_name: str | None = Field(None, description=EMBED["prompt_name"].meaning)
    dimensions: int | None = Field(None, ge=1, description=EMBED["dimensions"].meaning)


class TeiPredict(Truncating):
    inputs: str | OneOrTwo | Many[OneOrTwo] = Field(
        description="A text; a pair as a list of two; or a batch, as a list of lists of one or two."
    )
    raw_scores: bool = Field(False, description="Give logits, and not probabilities.")


class TeiRerank(Truncating):
    query: str = Field(description="What the texts should answer.")
    texts: Many[str] = Field(description="The texts to rank.")
    raw_scores: bool = Field(False, description="Give logits, and not probabilities.")
    return_text: bool = Field(False, description="Give each text back beside its score.")


class TeiTokenize(Strict):
    inputs: str | Many[str] = Field(description="A text, or a list of them.")
    add_special_tokens: bool = Field(True, description="Add those that the model wants round it.")
    prompt_name: str | None = Field(None, description=EMBED["prompt_name"].meaning)


@dataclass(frozen=True)
class Operation:
    """One of the routes. Its handler is the method of `Tei` with its name."""

    summary: str
    body: type[Strict]
    example: dict[str, Any]
    reply: Any
    needs: str = "a model"


OPERATIONS = {
    "embed": Operation(
        "A vector for each text", TeiEmbed, {"inputs": "A film."}, list[list[float]], "an embedder"
    ),
    "rerank": Operation(
        "Rank texts by how well they answer a query",
        TeiRerank,
        {"query": "Who may sign?", "texts": ["Lunch is at noon.", "Only a director may sign."]},
        list[shapes.Rank],
        "a classifier with one output, such as cross-encoder/ms-marco-MiniLM-L6-v2",
    ),
    "predict": Operation(
        "Each label's score",
        TeiPredict,
        {"inputs": "A warm, funny film."},
        list[shapes.Label] | list[list[shapes.Label]],
        "a classifier",
    ),
    "tokenize": Operation(
        "Each text's tokens", TeiTokenize, {"inputs": "A film."}, list[list[shapes.Token]]
    ),
}
