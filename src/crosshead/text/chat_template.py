"""From a conversation to a prompt's tokens, and from a reply's tokens to reasoning and answer."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import Any

from ..errors import CrossheadError
from . import template_sandbox
from .messages import Messages
from .tokenizer import Tokenizer

TEMPLATE_FILE = "chat_template.jinja"
OPEN, CLOSE = "<think>", "</think>"
# A noncharacter. Put within a control token that a user wrote, it makes two pieces of plain text.
CUT = "\ufdd0"

Tools = Sequence[Mapping[str, Any]] | None


def template_of(tokenizer: Tokenizer) -> str | None:
    """The checkpoint's chat template, if it has one."""
    if TEMPLATE_FILE in tokenizer.files:
        return tokenizer.files[TEMPLATE_FILE].decode(errors="replace")
    source = tokenizer.settings.get("chat_template")
    if isinstance(source, list):  # several, each with a name
        named = (one for one in source if isinstance(one, dict) and one.get("name") == "default")
        source = next(named, {}).get("template")
    return source if source and isinstance(source, str) else None


def cut_at_brackets(content: str, role: str) -> str:
    """The content with `CUT` after each opening bracket, but for an assistant's marks."""
    return re.sub(r"(?<=[<\[])" + "(?!/?think>)" * (role == "assistant"), CUT, content)


def edited(
    messages: Messages, tools: Tools, edit: Callable[[str, str], str]
) -> tuple[Messages, Tools]:
    """The same with each of the user's texts edited, however deep in a call or a tool it lies."""

    def within(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {edit(key, "user"): within(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(within, value))
        return edit(value, "user") if isinstance(value, str) else value

    def message(one: Mapping[str, str]) -> dict[str, Any]:
        others = {key: within(one[key]) for key in one.keys() - {"role", "content"}}
        return {**one, **others, "content": edit(one["content"], one["role"])}

    return list(map(message, messages)), within(tools)


class ChatTemplate:
    """A checkpoint's own way to lay a conversation out."""

    def __init__(self, source: str, tokenizer: Tokenizer) -> None:
        self._source, self._tokenizer = source, tokenizer
        roles = ("bos", "eos", "pad", "unk", "sep", "cls", "mask")
        named = {f"{role}_token": tokenizer.special_token(role) for role in roles}
        self._variables = {name: token for name, token in named.items() if token}
        # Some control tokens, such as Qwen's <think>, are not marked as special.
        self._controls = {
            index
            for index, (token, special) in tokenizer.added_tokens().items()
            if special or re.fullmatch(r"<.+>|\[.+\]" if token in source else r"<\|.+\|>", token)
        }
        marks = ((tokenizer.token_id(mark), mark) for mark in (OPEN, CLOSE))
        self._marks = {index: mark for index, mark in marks if index is not None}
        self.thinks = bool(self._marks) or CLOSE in source

    def prompt(
        self, messages: Messages, think: bool | None = None, begun: str = "", tools: Tools = None
    ) -> list[int]:
        """The tokens after which the assistant writes. `begun` is the start of its answer."""
        safe = edited(messages, tools, self._as_plain_text)
        ids = self._prompt(*safe, think, begun)
        # A template that edits or joins contents can piece a control token together. With a cut
        # after every bracket it cannot, but the tokens are then not those that the model expects.
        if (cut := edited(*safe, cut_at_brackets)) == safe:
            return ids
        safest = self._prompt(*cut, think, begun)
        controls = [[token for token in one if token in self._controls] for one in (ids, safest)]
        return ids if controls[0] == controls[1] else safest

    def exchange(self, messages: Messages) -> tuple[list[int], list[int]]:
        """The prompt for the last message, and the tokens that a model would write to give it."""
        *before, last = messages
        prompt, ends = self.prompt(before), self._ends
        safe, _ = edited(messages, None, self._as_plain_text)
        whole = self._ids(self.render(safe, False))
        reply = whole[len(prompt) :]
        end = next((at for at, token in enumerate(reply) if token in ends), None)
        if whole[: len(prompt)] == prompt and end:
            return prompt, reply[: end + 1]
        # The template lays a finished reply out in another way, or its first token joins the last.
        return prompt, self.plain_ids(last["content"]) + ends[:1]

    @cached_property
    def _ends(self) -> list[int]:
        return self.end_tokens()

    def plain_ids(self, text: str) -> list[int]:
        """A user's text as tokens that go on from others. None is a control token."""
        return self._ids(CUT + self._as_plain_text(text))

    def _prompt(
        self, messages: Messages, tools: Tools, think: bool | None, begun: str
    ) -> list[int]:
        switch = {} if think is None else {"enable_thinking": think}
        text = self.render(messages, True, tools=tools, **switch)
        if think is False and text.rstrip().endswith(OPEN):  # a template that has no such switch
            text += f"\n{CLOSE}\n\n"
        return self._ids(text + begun)

    def _ids(self, text: str) -> list[int]:
        first, *pieces = text.split(CUT)
        ids, line = list(self._tokenizer.split(first).ids), self._tokenizer.split("\n").ids
        for piece in pieces:  # after a line break, where no tokenizer adds a space of its own
            after = self._tokenizer.split(f"\n{piece}").ids
            ids += (
                after[len(line) :]
                if after[: len(line)] == line
                else self._tokenizer.split(piece).ids
            )
        return ids

    def _as_plain_text(self, content: str, role: str = "user") -> str:
        """The content, with `CUT` within whatever would be read as a control token."""
        # Templates look for these marks, to leave out the reasoning of earlier turns.
        controls = self._controls - (self._marks.keys() if role == "assistant" else set())
        pieces = zip(*self._tokenizer.split(content), strict=True)
        cuts = [(start + end) // 2 for token, (start, end) in pieces if token in controls]
        parts = [content[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        if len(parts) == 1 or any(len(part) == len(content) for part in parts):
            return content
        return CUT.join(self._as_plain_text(part, role) for part in parts)

    def check_roles(self, messages: Messages) -> None:
        """Refuse a role whose messages the template would leave out in silence."""
        if roles := {one["role"] for one in messages} - {"user", "assistant"}:
            text = self.render([{**one, "content": CUT + one["role"]} for one in messages], True)
            if lost := sorted(role for role in roles if CUT + role not in text):
                raise CrossheadError(
                    f"The model's chat template has no place for the role {lost[0]}."
                )

    def end_tokens(self) -> list[int]:
        """The tokenizer's end token, and the one with which the template ends a reply."""
        turns = [{"role": "user", "content": "a"}, {"role": "assistant", "content": CUT}]
        ending = ""
        with suppress(CrossheadError):  # it may insist on a system message
            ending = self.render(turns, False).partition(CUT)[2]
        own = [token for token in self._tokenizer.split(ending).ids if token in self._controls][:1]
        return own + [one for one in [self._tokenizer.special_id("eos")] if one is not None]

    def split(
        self, prompt: Sequence[int], reply: Sequence[int], shown: Mapping[int, str] | None = None
    ) -> tuple[str | None, str]:
        """A reply's reasoning, if it has any, and its answer. The reply may be unfinished.

        `shown` spells any special tokens that are to stay in the text.
        """
        text = self.decode(reply, shown)
        if not self.thinks:
            return None, text
        opened = self.decode(prompt[-6:]).rstrip().endswith(OPEN)
        if not opened and not text.lstrip().startswith(OPEN):
            return None, "" if OPEN.startswith(text.lstrip()) else text
        reasoning, _, answer = text.lstrip().removeprefix(OPEN).partition(CLOSE)
        return reasoning.strip() or None, answer.lstrip()

    def decode(self, tokens: Sequence[int], shown: Mapping[int, str] | None = None) -> str:
        """The text, with the marks round the reasoning even where they are special tokens."""
        runs = groupby(tokens, {**self._marks, **(shown or {})}.get)
        return "".join(mark or self._tokenizer.decode(list(run)) for mark, run in runs)

    def render(self, messages: Messages, to_reply: bool, **more: Any) -> str:
        """The template's text for these messages, which are taken as they are."""
        own = {"messages": messages, "add_generation_prompt": to_reply, "tools": None}
        return template_sandbox.render(self._source, self._variables | own | more)
