"""The bodies of requests. A field that is missing here is refused by name."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field

from ...declarations.generation import GenerateOptions
from ...options import Option
from ...text.messages import MAX_MESSAGES
from ..bodies import Many, Strict, compatible, extended, http_options
from ..limits import MAX_TOOLS, Limits

# The task's options that have the same names here. OpenAI itself lacks the last two.
SAME = ("temperature", "top_p", "stop", "presence_penalty", "frequency_penalty")
OPTIONS = (*SAME, "top_k", "repetition_penalty")
MOST_ALTERNATIVES, MOST_BIASES = 20, 1000

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
Texts = str | Many[str] | Many[int] | Many[Many[int]]
TEXTS = "A text, a list of the model's token ids, or a list of either."


class TextPart(Strict):
    """A message's parts are joined by line breaks."""

    type: Literal["text"]
    text: str
    prompt_cache_breakpoint: Any = compatible(None)


class CalledFunction(Strict):
    name: Name
    arguments: str | dict[str, Any] = Field(description="An object, in JSON.")
    parsed_arguments: Any = compatible(None)


class EarlierCall(Strict):
    """A call that the assistant made."""

    id: str
    type: Literal["function"] = "function"
    function: CalledFunction
    index: int = compatible(0)


class ChatMessage(Strict):
    """One turn. A developer is taken for the system."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | Many[TextPart] = ""
    name: str | None = Field(None, description="The speaker's, for a template that shows it.")
    tool_calls: Many[EarlierCall] = Field([], description="Those that the assistant made.")
    tool_call_id: str | None = Field(None, description="The call that a tool's message answers.")
    reasoning_content: str | None = Field(None, description="For a template that keeps it.")
    annotations: Any = compatible(None)
    parsed: Any = compatible(None)


class Function(Strict):
    name: Name
    description: str | None = None
    parameters: dict[str, Any] | None = Field(None, description="A JSON Schema of its arguments.")
    strict: bool = Field(False, description="Refuse a schema that cannot be followed.")


class Tool(Strict):
    type: Literal["function"]
    function: Function


class FunctionName(Strict):
    name: str


class ChosenTool(Strict):
    type: Literal["function"] = "function"
    function: FunctionName


class NamedSchema(Strict):
    name: str = compatible("")
    description: str = Field("", description="Added to the last message.")
    strict: bool = compatible(True)
    value: dict[str, Any] = Field(alias="schema", description="The JSON Schema.")


class ResponseFormat(Strict):
    type: Literal["text", "json_object", "json_schema", "json"]
    json_schema: NamedSchema | None = None
    value: dict[str, Any] | None = Field(None, description="The schema, from the hub's client.")


class StreamOptions(Strict):
    include_usage: bool = Field(False, description="End with a chunk that has the usage.")
    include_obfuscation: bool = compatible(False)


class ForAModel(Strict):
    model: str | None = Field(
        None,
        description="An alias from /v1/models. With none, or one of OpenAI's own names, the first "
        "model that suits the route answers.",
    )
    user: str = compatible("")


class ForText(ForAModel):
    stream: bool = Field(False, description="Send the text as server-sent events.")
    stream_options: StreamOptions = Field(
        StreamOptions.model_construct(), description="What else a stream sends."
    )
    seed: int | None = Field(None, ge=-(2**63), lt=2**64, description="Makes draws repeatable.")
    logit_bias: dict[
        Annotated[str, Field(pattern=r"^[0-9]{1,9}$")], Annotated[float, Field(ge=-100, le=100)]
    ] = Field(
        {}, max_length=MOST_BIASES, description="What to add to logits, by the model's token ids."
    )


class ForChat(ForText):
    messages: Many[ChatMessage] = Field(
        min_length=1, max_length=MAX_MESSAGES, description="The conversation so far."
    )
    response_format: ResponseFormat = Field(
        ResponseFormat.model_construct(type="text"),
        description="Holds the reply to JSON, or to a JSON Schema.",
    )
    logprobs: bool = Field(False, description="Give each token's log-probability.")
    top_logprobs: int = Field(
        0, ge=0, le=MOST_ALTERNATIVES, description="With logprobs, the likeliest tokens' too."
    )
    tools: Many[Tool] = Field([], max_length=MAX_TOOLS, description="Functions that it may call.")
    tool_choice: Literal["auto", "none", "required"] | ChosenTool = Field(
        "auto", description="Whether it must call a tool, or which."
    )
    parallel_tool_calls: bool = Field(True, description="Allow several calls in one reply.")
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] = Field(
        "medium", description="A model that thinks takes none, for no reasoning, or medium."
    )
    modalities: Many[Literal["text"]] = compatible(["text"])
    verbosity: Literal["medium"] = compatible("medium")
    store: bool = compatible(False)
    metadata: dict[str, Any] = compatible({})
    prediction: dict[str, Any] = compatible({})
    service_tier: str = compatible("auto")
    safety_identifier: str = compatible("")
    prompt_cache_key: str = compatible("")
    prompt_cache_retention: str = compatible("in_memory")
    prompt_cache_options: dict[str, Any] = compatible({})


class ForCompletion(ForText):
    prompt: Texts = Field(description=TEXTS)
    echo: bool = Field(False, description="Begin with the prompt. It cannot go with logprobs.")
    logprobs: int | None = Field(
        None,
        ge=0,
        le=MOST_ALTERNATIVES,
        description="Give each token's log-probability, and those of so many of the likeliest.",
    )
    best_of: int = Field(1, description="1, or the same as n.")
    suffix: Literal[""] = compatible("")


class EmbeddingsRequest(ForAModel):
    input: Texts = Field(description=TEXTS)
    dimensions: int | None = Field(None, ge=1, description="Keep only the first so many numbers.")
    encoding_format: Literal["float", "base64"] = Field(
        "float", description="base64 holds float32 numbers, little-endian."
    )


def with_options(title: str, base: type[Strict], limits: Limits, lengths: Iterable[str]) -> Any:
    served = http_options(GenerateOptions, limits)
    options = [served[name] for name in OPTIONS]
    options += (replace(served["max_new_tokens"], name=name) for name in lengths)
    choices = Option("How many replies to sample.", 1, limits=(1, limits.beams), name="n")
    return extended(title, base, [*options, choices])


@cache
def chat_request(limits: Limits) -> Any:
    return with_options("ChatRequest", ForChat, limits, ("max_tokens", "max_completion_tokens"))


@cache
def completion_request(limits: Limits) -> Any:
    return with_options("CompletionRequest", ForCompletion, limits, ("max_tokens",))
