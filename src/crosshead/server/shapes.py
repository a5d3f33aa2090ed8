"""The shapes of replies in the hub's protocol and TEI's, for the API's description."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Error(Shape):
    error: str
    """The field at fault, and what is wrong with it."""


class TeiError(Error):
    error_type: str


class Health(Shape):
    status: str


class Served(Shape):
    alias: str
    precision: str
    tasks: dict[str, str]
    """The URL of each."""


class Label(Shape):
    """Labels come likeliest first, in a list for each input."""

    label: str
    score: float
    novelty: float | None = None
    """On the first label, from a model that crosshead train made: above 0.5 is unfamiliar."""
    needs_review: bool | None = None


class Entity(Shape):
    entity_group: str
    word: str
    start: int
    """In characters, as is end."""
    end: int
    score: float


class Redaction(Shape):
    redacted: str
    entities: list[Entity]


class Span(Shape):
    answer: str
    """Empty if the context does not say."""
    start: int
    end: int
    score: float


class Filled(Shape):
    """A candidate for a mask. With several masks, each has a list."""

    sequence: str
    score: float
    token: int
    token_str: str


class Summary(Shape):
    summary_text: str


class Translated(Shape):
    translation_text: str


class Generated(Shape):
    generated_text: str
    details: dict[str, Any] | None = None
    """If asked for: finish_reason, generated_tokens, seed, and tokens."""


class Rank(Shape):
    """The best come first."""

    index: int
    """Of the text in the request."""
    score: float
    text: str | None = None


class Token(Shape):
    id: int
    text: str
    special: bool
    start: int | None
    """In bytes of UTF-8, as is stop."""
    stop: int | None


class Info(Shape):
    model_id: str
    served_model_name: str
    model_sha: str | None
    model_dtype: str
    model_type: dict[str, Any]
    """Its one key is embedding, classifier or reranker, or else the model's task."""
    max_concurrent_requests: int
    max_input_length: int
    max_batch_tokens: int
    max_batch_requests: int | None
    max_client_batch_size: int
    auto_truncate: bool
    tokenization_workers: int
    version: str
    sha: str | None
    docker_label: str | None
