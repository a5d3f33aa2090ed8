"""The declaration of `tag`."""

from dataclasses import dataclass

from .declaration import Declaration, Result, one_line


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
    """The result of `tag`: its `entities` in order, or an entry for each word if tags are plain."""

    entities: list[Entity]


TAG = Declaration(
    name="tag",
    summary="Find names and other entities, or tag each word.",
    implementation="crosshead.tasks.tag:Tagger",
    result=Tagging,
    plain=lambda fields: "\t".join(
        f"{one_line(one['text'])} ({one['label']})" for one in fields["entities"]
    ),
    default_model="dslim/bert-base-NER",
    hub_name="token-classification",
)
