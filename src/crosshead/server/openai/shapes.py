"""The shapes of replies, for the API's description."""

from typing import Any, Literal

from ..shapes import Shape


class Fault(Shape):
    message: str
    type: str
    param: str | None
    """The field at fault."""
    code: str | None


class OpenAIError(Shape):
    error: Fault


class Model(Shape):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str


class Models(Shape):
    object: Literal["list"]
    data: list[Model]


class Usage(Shape):
    prompt_tokens: int
    completion_tokens: int | None = None
    total_tokens: int


class Answer(Shape):
    role: Literal["assistant"]
    content: str | None
    reasoning_content: str | None = None
    """From a model that thinks."""
    tool_calls: list[dict[str, Any]] | None = None
    """Each has an id, and a function with its name and arguments."""
    refusal: None


class Choice(Shape):
    index: int
    finish_reason: Literal["stop", "length", "tool_calls"]
    logprobs: dict[str, Any] | None


class ChatChoice(Choice):
    message: Answer


class TextChoice(Choice):
    text: str


class Written(Shape):
    id: str
    object: str
    created: int
    model: str
    """The alias of the model that answered."""
    usage: Usage


class ChatCompletion(Written):
    """A stream's chunks have a delta in place of each message, and end with [DONE]."""

    choices: list[ChatChoice]


class Completion(Written):
    """A stream's chunks have the same shape, and end with [DONE]."""

    choices: list[TextChoice]


class Vector(Shape):
    object: Literal["embedding"]
    index: int
    embedding: list[float] | str


class Embeddings(Shape):
    object: Literal["list"]
    data: list[Vector]
    model: str
    usage: Usage
