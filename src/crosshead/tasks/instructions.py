"""What the tasks that instruct a chat model share."""

from collections.abc import Callable
from typing import Any

from ..declarations.chat import CHAT_MODEL
from ..errors import CrossheadError
from ..text.chat_template import ChatTemplate, template_of
from ..text.messages import Messages
from .notes import Notes
from .task import Task


def chat_template(task: Task[Any]) -> ChatTemplate:
    """The template of the task's checkpoint. Raises if there is none."""
    source = template_of(task.tokenizer) if task.checkpoint.has_chat_template else None
    if source is None:
        raise CrossheadError(
            f"{task.checkpoint.name} is not a language model with a chat template, so it cannot "
            f"{task.name}. Choose an instruction model, such as {CHAT_MODEL}."
        )
    return ChatTemplate(source, task.tokenizer)


def fitted_prompt(
    task: Task[Any], prompt: Callable[[str], list[int]], text: str, spare: int, notes: Notes
) -> list[int]:
    """The prompt for a text, which is cut short if it would leave fewer than `spare` tokens."""
    spans, ids = task.tokenize(text, notes).spans, prompt(text)
    kept = len(spans)
    while (excess := len(ids) + spare - task.max_tokens) > 0:
        if (kept := kept - excess) <= 0:
            raise CrossheadError(
                f"The instructions leave no room for the text in the model's {task.max_tokens:,} "
                "tokens. Ask for less at a time."
            )
        ids = prompt(text[: spans[kept - 1][1]])
    notes.cut(len(spans), kept, "the text")
    return task._known(ids)


def from_user(content: str) -> Messages:
    return [{"role": "user", "content": content}]
