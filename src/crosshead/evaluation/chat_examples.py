"""Reads conversations: lists of messages, or prompts beside their replies."""

from collections.abc import Iterator
from typing import Any

from ..data import column_names
from ..data.columns import Inputs, choose, find, named
from ..data.table import Row, Table
from ..declarations.declaration import ONE_TEXT
from ..errors import CrossheadError
from ..text.messages import checked_messages
from .example import Example, FileSpec, structured

LISTS = {"messages", "conversations", "conversation", "dialogue", "chat"}
PROMPTS = {"prompt", "instruction", "question", "user"}
REPLIES = {*column_names.REFERENCE, "response", "reply", "answer", "assistant"}
SHARE_GPT = {"human": "user", "gpt": "assistant"}  # that format's names for the roles


def conversations(table: Table, spec: FileSpec) -> Iterator[Example]:
    """Read each row up to its last reply, which is expected. The detail is the inputs' roles."""
    given = [find(table, column, "column") for column in spec.columns]
    lists = [one for one in given or named(table, LISTS) if holds_lists(table, one)]
    rows: Iterator[tuple[Row, Any]]
    if lists:
        spec.record([], None)
        rows = ((row, structured(table, row, lists[0])) for row in table.rows)
    else:
        rows = exchanges(table, spec)
    for row, listed in rows:
        try:
            messages = checked_messages(list(map(as_message, listed))) if listed else []
        except CrossheadError as error:
            raise error.at(table.place(row.number)) from error
        messages = [one for one in messages if one["role"] != "system" or one["content"].strip()]
        while messages and not (
            messages[-1]["role"] == "assistant" and messages[-1]["content"].strip()
        ):
            messages.pop()
        *before, last = messages or [{"content": None}]  # type: ignore[dict-item]
        contents, roles = (tuple(one[key] for one in before) for key in ("content", "role"))
        yield Example(row.number, contents, last["content"] if before else None, roles)


def holds_lists(table: Table, column: str) -> bool:
    return any(isinstance(structured(table, row, column), list) for row in table.sample)


def as_message(written: Any) -> Any:
    """A message in OpenAI's form or ShareGPT's, without keys that hold nothing."""
    if not isinstance(written, dict):
        return written
    if written.keys() >= {"from", "value"}:
        written = {
            "role": SHARE_GPT.get(str(written["from"]), written["from"]),
            "content": written["value"],
        }
    message = {key: value for key, value in written.items() if value not in (None, [])}
    return (
        message | {"role": message["role"].lower()}
        if isinstance(message.get("role"), str)
        else message
    )


def exchanges(table: Table, spec: FileSpec) -> Iterator[tuple[Row, Any]]:
    """Rows of a prompt and its reply, perhaps with a system message or, as in Alpaca, an input."""
    if spec.label_column:
        reply = find(table, spec.label_column, "label_column")
    else:
        reply = choose(table, "reply, or a list of messages", "label_column", named(table, REPLIES))
    columns = spec.columns or [
        *named(table, PROMPTS, [reply])[:1],
        *named(table, {"input"}, [reply]),
    ]
    columns = Inputs(table, ONE_TEXT, columns, taken=[reply]).columns
    spec.record(columns, None, reply)
    systems = named(table, {"system"})
    for row in table.rows:
        prompt = "\n\n".join(filter(None, (table.text(row, column) for column in columns)))
        turns = [("system", text) for one in systems if (text := table.text(row, one).strip())]
        turns += [("user", prompt), ("assistant", table.text(row, reply))]
        yield row, [{"role": role, "content": content} for role, content in turns]


def messages_of(example: Example) -> list[dict[str, str]]:
    """The conversation before the example's expected reply."""
    turns = zip(example.detail, example.input, strict=True)
    return [{"role": role, "content": content} for role, content in turns]
