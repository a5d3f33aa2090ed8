"""Each task's result as plain text."""

from collections.abc import Callable, Mapping
from typing import Any

Fields = Mapping[str, Any]


def one_line(text: str) -> str:
    return " ".join(text.split())


def classification(fields: Fields) -> str:
    if fields["value"] is not None:
        return f"{fields['value']:.4f}"
    if fields["labels"] is not None:
        return "\t".join(f"{label}\t{fields['scores'][label]:.4f}" for label in fields["labels"])
    return f"{fields['label']}\t{fields['score']:.4f}"


def entities(fields: Fields) -> str:
    return "\t".join(f"{one_line(one['text'])} ({one['label']})" for one in fields["entities"])


def masks(fields: Fields) -> str:
    lists = (
        ", ".join(f"{one['token']} ({one['score']:.3f})" for one in mask)
        for mask in fields["masks"]
    )
    return "\t".join(lists)


PLAIN: dict[str, Callable[[Fields], str]] = {
    "classify": classification,
    "tag": entities,
    "answer": lambda fields: one_line(fields["answer"] or "(no answer)"),
    "fill": masks,
    "embed": lambda fields: " ".join(f"{number:.6g}" for number in fields["vector"]),
    **dict.fromkeys(("translate", "summarize", "generate"), lambda fields: fields["text"]),
}
