"""From the body of a request for text to the library's inputs and options."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json

from ...tasks.chat import Chat
from ...tasks.generate import ContextError, Generator
from ...tasks.plans import Plan
from ...tasks.tool_chat import ToolChat, format_of
from ...text.messages import RichMessages
from ...text.tokenizer import Tokens
from ..jobs import Planning
from ..limits import MAX_TOOL_CHARACTERS, Limits, RequestError, require
from ..refusals import Naming
from .choices import Order
from .requests import OPTIONS, ChatMessage, ChosenTool, EarlierCall, ResponseFormat
from .token_arrays import checked_ids, listed

NAMES = {"max_new_tokens": "max_tokens", "schema": "response_format", "think": "reasoning_effort"}
COMPLETION_TOKENS = 16  # the protocol's default
NO_TOOLS = "{} has no tools in its chat template. Serve one that has, or use response_format."


def shared_fields(body: Any, task: Generator, most: int | None) -> dict[str, Any]:
    """The fields of an `Order` that both routes fill in alike."""
    options = {name: getattr(body, name) for name in OPTIONS} | {"max_new_tokens": most}
    options["seed"] = None if body.seed is None else body.seed % 2**64
    options["stop"] = [body.stop] if isinstance(body.stop, str) else body.stop
    if body.n > 1 and body.temperature is None:  # or a greedy model would give one reply n times
        options["temperature"] = 1.0
    bias = {int(token): value for token, value in body.logit_bias.items()}
    checked_ids(task, list(bias) or [0], "logit_bias")
    given = {name: value for name, value in options.items() if value is not None}
    return {"options": given, "choices": body.n, "streams": body.stream, "token_bias": bias}


def chat_order(body: Any, task: Chat) -> Order:
    """What a request to /v1/chat/completions asks for."""
    require(body.logprobs or not body.top_logprobs, "top_logprobs", "set logprobs to true.")
    fields = shared_fields(body, task, body.max_completion_tokens or body.max_tokens)
    if (schema := schema_of(body.response_format)) is not None:
        fields["options"]["schema"] = schema
    if task.thinks and body.reasoning_effort == "medium":
        mixed = "they would be those of the reasoning. Set reasoning_effort to none."
        require(not body.logprobs or schema is not None, "logprobs", mixed)
    elif task.thinks:
        require(body.reasoning_effort == "none", "reasoning_effort", "give none or medium.")
        fields["options"]["think"] = False
    if any(one.tool_calls for one in body.messages):
        require(format_of(task), "messages", NO_TOOLS.format(task.checkpoint.name))
    writer, messages = with_tools(body, task), RichMessages(map(message_of, body.messages))
    if purpose := getattr(body.response_format.json_schema, "description", ""):
        messages[-1]["content"] += f"\n\n{purpose}"
    return Order(
        task=task,
        writer=writer,
        planner=writer.planner,
        naming=Naming("messages", False, None, NAMES),
        prompts=[messages],
        alternatives=body.top_logprobs if body.logprobs else None,
        **fields,
    )


def schema_of(format: ResponseFormat) -> Mapping[str, Any] | None:
    if format.type == "json_schema":
        require(format.json_schema, "response_format.json_schema", "give one.")
    if format.type == "text":
        return None
    return format.json_schema.value if format.json_schema else format.value or {"type": "object"}


def with_tools(body: Any, task: Chat) -> Chat:
    choice = body.tool_choice
    if not body.tools or choice == "none":
        require(choice in ("auto", "none"), "tool_choice", "give some tools.")
        return task
    require(format_of(task), "tools", NO_TOOLS.format(task.checkpoint.name))
    tools = [tool.model_dump(exclude_unset=True) for tool in body.tools]
    problem = f"together they are past the limit of {MAX_TOOL_CHARACTERS:,} characters."
    require(len(json.dumps(tools)) <= MAX_TOOL_CHARACTERS, "tools", problem, 413)
    names = [tool.function.name for tool in body.tools]
    require(len(set(names)) == len(names), "tools", "two have the same name.")
    if not isinstance(choice, ChosenTool):
        return ToolChat(task, tools, names, choice == "required", body.parallel_tool_calls)
    require(choice.function.name in names, "tool_choice", "it is not among the tools.")
    return ToolChat(task, tools, [choice.function.name], required=True, several=False)


def message_of(given: ChatMessage) -> dict[str, Any]:
    """A message as templates take it."""
    content = given.content
    message = {
        "role": "system" if given.role == "developer" else given.role,
        "content": content if isinstance(content, str) else "\n".join(x.text for x in content),
        "tool_calls": list(map(call_of, given.tool_calls)) or None,
        **given.model_dump(include={"name", "tool_call_id", "reasoning_content"}),
    }
    return {key: value for key, value in message.items() if value is not None}


def call_of(given: EarlierCall) -> dict[str, Any]:
    arguments = given.function.arguments
    try:
        arguments = from_json(arguments or "{}") if isinstance(arguments, str) else arguments
    except ValueError:
        raise RequestError(422, "messages: a tool call's arguments are not JSON.") from None
    function = {"name": given.function.name, "arguments": arguments}
    return {"id": given.id, "type": "function", "function": function}


def completion_order(body: Any, task: Generator, limits: Limits) -> Order:
    """What a request to /v1/completions asks for."""
    require(body.best_of in (1, body.n), "best_of", "only 1, or the same as n, is supported.")
    unscored = "a prompt's own tokens are not scored. Leave out echo or logprobs."
    require(not body.echo or body.logprobs is None, "echo", unscored)
    prompts = [
        one if isinstance(one, str) else Tokens(checked_ids(task, one, "prompt"), [])
        for one in listed(body.prompt, "prompt", limits)
    ]

    def planner(options: Mapping[str, Any]) -> Planning:
        plan = task.planner(options)

        def uncut(prompt: str | Tokens) -> Plan[Any]:
            tokens = prompt if isinstance(prompt, Tokens) else task.tokenizer.encode(prompt)
            if len(tokens.ids) > task.max_tokens:
                raise ContextError(
                    f"It has {len(tokens.ids):,} tokens, and the model holds {task.max_tokens:,}. "
                    "Shorten it."
                )
            return (yield from plan(prompt))

        return uncut

    return Order(
        task=task,
        writer=task,
        planner=planner,
        naming=Naming("prompt", False, None, NAMES),
        prompts=prompts,
        alternatives=body.logprobs,
        **shared_fields(body, task, body.max_tokens or COMPLETION_TOKENS),
    )
