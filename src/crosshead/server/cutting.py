"""Cuts an input to what the model reads at once, where a client asks for that, or refuses it."""

from dataclasses import replace
from typing import Any

from ..tasks.plans import Plan
from ..tasks.task import Task
from ..text.tokenizer import Text, parts_of
from .jobs import Planning
from .limits import require

TOO_LONG = "a text is longer than the model reads, and truncate is false."


def shortened(task: Task[Any], given: Text, room: int, side: str = "right") -> Text:
    """The same text or pair within `room` tokens. The longer of a pair is cut first."""
    parts = parts_of(given)
    spans = [task.tokenize(part).spans for part in parts]
    if sum(map(len, spans)) <= room:
        return given
    first = min(len(spans[0]), max(room - len(spans[-1]), room // 2)) if spans[1:] else room

    def kept(text: str, own: list[tuple[int, int]], count: int) -> str:
        if (count := max(count, 1)) >= len(own):
            return text
        return text[own[-count][0] :] if side.lower() == "left" else text[: own[count - 1][1]]

    texts = list(map(kept, parts, spans, (first, room - first)))
    return texts[0] if isinstance(given, str) else (texts[0], texts[1])


def truncating(
    task: Task[Any],
    plan: Planning,
    truncate: bool | None,
    side: str = "right",
    prompt: str = "",
    most: int | None = None,
) -> Planning:
    """Plans that cut a long input if `truncate`, and refuse it if that is false.

    `prompt` goes before each input. `most` is a lower limit than the model's.
    """
    if truncate is None:
        return plan
    limit = min(task.max_tokens, most or task.max_tokens) - len(task.tokenize(prompt.strip()).ids)

    def cut(given: Text) -> Plan[Any]:
        room = limit - task.tokenizer.frame_size(len(parts_of(given)))
        if (short := shortened(task, given, room, side)) == given:
            return (yield from plan(given))
        require(truncate, "truncate", TOO_LONG, 413)
        result = yield from plan(short)
        warnings = [*result.warnings, f"Only {room:,} tokens of a text were read."]
        return replace(result, truncated=True, warnings=warnings)

    return cut


def truncating_embedder(task: Any, options: Any, truncate: bool | None, side: str) -> Planning:
    """The same for an embedder, which cuts on the right by itself."""
    plan = task.planner(options)

    def uncut(given: str) -> Plan[Any]:
        result = yield from plan(given)
        require(not result.truncated, "truncate", TOO_LONG, 413)
        return result

    if truncate is False:
        return uncut
    is_left = side.lower() == "left"
    return truncating(task, plan, is_left or None, side, task.prompt_for(options))
