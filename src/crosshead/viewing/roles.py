"""Which tokens of a chat's prompt each speaker wrote.

Templates mark turns in many ways. So each turn is given another text, and its tokens are
those that then change.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from ..errors import CrossheadError
from ..tasks.chat import Chat
from ..text.messages import checked_messages

Turn = dict[str, str]
OTHER_TEXTS = "#%~"
SHORTEST_DEFAULT = 3  # tokens of a template's own system text. Fewer are only a turn's marks.


def conversation_of(
    task: Chat, given: Any, options: dict[str, Any], prompt: Sequence[int]
) -> tuple[list[Turn], list[str | None]]:
    """The turns, with any system text that the template adds, and each token's role or None."""
    turns = [dict(one) for one in checked_messages(given)]
    if turns[0]["role"] != "system":
        turns.insert(0, {"role": "system", "content": options.get("system") or ""})
    roles: list[str | None] = [None] * len(prompt)
    for turn in turns:
        edges = turn["content"].strip()[:1] + turn["content"].strip()[-1:]
        other = {**turn, "content": next(one for one in OTHER_TEXTS if one not in edges)}
        system, *rest = (other if one is turn else one for one in turns)
        try:
            (request,) = next(task.planner(options | {"system": system["content"] or None})(rest))
        except CrossheadError:  # some templates take no system text
            continue
        rows = differing(prompt, request.prompt)
        if turn["content"] or len(rows) >= SHORTEST_DEFAULT:
            roles[rows.start : rows.stop] = [turn["role"]] * len(rows)
    default = [token for token, role in zip(prompt, roles, strict=True) if role == "system"]
    turns[0]["content"] = turns[0]["content"] or task.tokenizer.decode(default).strip()
    return [turn for turn in turns if turn["content"]], roles


def differing(own: Sequence[int], other: Sequence[int]) -> range:
    """The rows of `own` between the beginning and the end that it shares with `other`."""

    def shared(first: Sequence[int], second: Sequence[int]) -> int:
        return len([*takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))])

    start = shared(own, other)
    return range(start, len(own) - shared(own[start:][::-1], other[start:][::-1]))
