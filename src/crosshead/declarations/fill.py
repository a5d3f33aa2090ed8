"""The declaration of `fill`."""

from dataclasses import dataclass
from typing import Annotated

from ..options import Option
from .declaration import CallOptions, Declaration, Result


class FillOptions(CallOptions, total=False):
    top_k: Annotated[
        int | None,
        Option("Candidates for each mask.", 5, limits=(1, 1000), http={"limits": (1, 100)}),
    ]


@dataclass(frozen=True)
class Candidate:
    """A `token` for a mask, with its probability as `score` and its `id` in the vocabulary."""

    token: str
    score: float
    id: int


@dataclass(frozen=True, kw_only=True)
class Filling(Result):
    """The result of `fill`. `masks` has the candidates for each mask, likeliest first."""

    masks: list[list[Candidate]]


FILL = Declaration(
    name="fill",
    summary="Suggest words for each [MASK].",
    implementation="crosshead.tasks.fill:Filler",
    options=FillOptions,
    result=Filling,
    plain=lambda fields: "\t".join(
        ", ".join(f"{one['token']} ({one['score']:.3f})" for one in mask)
        for mask in fields["masks"]
    ),
    default_model="FacebookAI/roberta-base",
    hub_name="fill-mask",
)
