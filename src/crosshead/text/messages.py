"""A conversation as a list of messages, each with a role and its content."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import CrossheadError
from .characters import checked

Messages = Sequence[Mapping[str, str]]
MAX_MESSAGES = 10_000


class RichMessages(list[dict[str, Any]]):
    """Messages that their maker has checked. They may have names, and calls of tools."""


def checked_messages(messages: object) -> list[dict[str, str]]:
    """A text as one user's turn, or a list of messages as it is."""
    if isinstance(messages, RichMessages):
        return messages
    listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    if not isinstance(listed, list | tuple) or not 0 < len(listed) <= MAX_MESSAGES:
        raise CrossheadError(f"Give a text, or a list of 1 to {MAX_MESSAGES:,} messages.")
    for number, one in enumerate(listed, start=1):
        if not isinstance(one, Mapping) or one.keys() != {"role", "content"}:
            raise CrossheadError(
                f'Message {number} must have a "role" and a "content", and no more.'
            )
        if one["role"] not in ("system", "developer", "user", "assistant", "tool"):
            raise CrossheadError(
                f"Message {number} has the role {one['role']!r:.40}. Use system, user or assistant."
            )
    return [{"role": one["role"], "content": checked(one["content"])} for one in listed]
