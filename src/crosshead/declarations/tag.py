"""The declaration of `tag`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from ..options import Option
from .declaration import CallOptions, Declaration, Fields, Result, one_line

UNCASED_MODEL = "dslim/bert-base-NER-uncased"


class TagOptions(CallOptions, total=False):
    redact: Annotated[
        bool | None,
        Option(
            "Give the text with a label in place of each entity, e-mail address, telephone number "
            "and card number. It misses some, so check what it gives.",
            False,
        ),
    ]


@dataclass(frozen=True)
class Entity:
    """A `text` with its `label`, at `[start:end]` in the input. `score` is its words' mean."""

    label: str
    text: str
    start: int
    end: int
    score: float


@dataclass(frozen=True, kw_only=True)
class Tagging(Result):
    """The result of `tag`.

    entities: In order, or an entry for each word if tags are plain.
    redacted: With `redact`, the text with its label in place of each of those, and else None.
    """

    entities: list[Entity]
    redacted: str | None = None


def plain(fields: Fields) -> str:
    if fields["redacted"] is not None:
        return fields["redacted"]
    return "\t".join(f"{one_line(one['text'])} ({one['label']})" for one in fields["entities"])


def columns(fields: Fields, options: Mapping[str, Any]) -> Fields:
    """The redacted text takes the place of the entities, which would give away what it hides."""
    left_out = "entities" if options.get("redact") else "redacted"
    return {name: value for name, value in fields.items() if name != left_out}


TAG = Declaration(
    name="tag",
    summary="Find names and other entities, or tag each word.",
    implementation="crosshead.tasks.tag:Tagger",
    options=TagOptions,
    result=Tagging,
    plain=plain,
    columns=columns,
    default_model="dslim/bert-base-NER",
    hub_name="token-classification",
)
