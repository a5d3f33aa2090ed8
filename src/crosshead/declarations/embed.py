"""The declaration of `embed`."""

from dataclasses import dataclass
from typing import Annotated

from ..options import Option
from .declaration import CallOptions, Declaration, Result


class EmbedOptions(CallOptions, total=False):
    prompt_name: Annotated[
        str | None, Option("query, document, or another of the model's prompts.")
    ]
    prompt: Annotated[str | None, Option('Text to put before each input, such as "query: ".')]
    dimensions: Annotated[
        int | None, Option("Keep only the first so many numbers.", limits=(1, 10**6))
    ]
    normalize: Annotated[
        bool | None, Option("Scale to length 1. By default, as the model declares.")
    ]


@dataclass(frozen=True, kw_only=True)
class Embedding(Result):
    """The result of `embed`: the text's `vector`."""

    vector: list[float]


EMBED = Declaration(
    name="embed",
    summary="Turn each text into a vector.",
    implementation="crosshead.tasks.embed:Embedder",
    options=EmbedOptions,
    result=Embedding,
    plain=lambda fields: " ".join(f"{number:.6g}" for number in fields["vector"]),
    default_model="sentence-transformers/all-MiniLM-L6-v2",  # for good: people store its vectors
    hub_name="feature-extraction",
)
