"""Everything that the loop needs to go on exactly where it stopped.

Stored runs hold the names of State's and Recipe's fields and of the model's weights. A new field
needs a default, and a renamed one a migration in `restored`.
"""

from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor

from .recipe import Recipe
from .trainer import Trainer, Validation

Weights = dict[str, Tensor]


@dataclass
class State:
    recipe: Recipe
    step: int = 0
    seconds: float = 0.0  # of the whole run, across resumptions
    tokens: int = 0  # learned from
    recent_losses: float = 0.0  # summed since the last validation
    history: list[dict[str, Any]] = field(default_factory=list)
    best_step: int = 0
    stale_checks: int = 0
    averaged: int = 0
    best: Weights = field(default_factory=dict)
    average: Weights = field(default_factory=dict)

    def validation_at(self, step: int) -> Validation:
        (point,) = (point for point in self.history if point["step"] == step)
        return Validation(point["valid_loss"], point["valid_score"])

    def add_to_average(self, weights: Weights) -> None:
        self.averaged += 1
        self.average = self.average or copied(weights)
        for name, weight in weights.items():
            self.average[name].lerp_(weight.detach().cpu(), 1 / self.averaged)


def point_at(step: int, loss: float | None, validation: Validation) -> dict[str, float | None]:
    valid_loss, valid_score = validation
    return {"step": step, "loss": loss, "valid_loss": valid_loss, "valid_score": valid_score}


def copied(weights: Weights) -> Weights:
    return {name: weight.detach().to("cpu", copy=True) for name, weight in weights.items()}


def copy_weights(weights: Weights, into: Weights) -> None:
    with torch.no_grad():
        for name, weight in into.items():
            weight.copy_(weights[name])


def stored(state: State, trainer: Trainer) -> tuple[Weights, dict[str, Any]]:
    facts = {**vars(state), "recipe": asdict(state.recipe)}
    groups = {"weights": trainer.weights} | {name: facts.pop(name) for name in ("best", "average")}
    for name, weight in trainer.weights.items():
        for kind, moment in trainer.optimiser.state[weight].items():
            groups.setdefault(kind, {})[name] = moment
    return {f"{kind}/{name}": x for kind, own in groups.items() for name, x in own.items()}, facts


def restored(tensors: Weights, facts: dict[str, Any], trainer: Trainer) -> State:
    groups: dict[str, Weights] = {"best": {}, "average": {}}
    for key, tensor in tensors.items():
        kind, _, name = key.partition("/")
        groups.setdefault(kind, {})[name] = tensor
    recipe = Recipe(**facts.pop("recipe"))
    state = State(recipe, **facts, best=groups.pop("best"), average=groups.pop("average"))
    copy_weights(groups.pop("weights"), trainer.weights)
    trainer.set_recipe(recipe)
    for kind, moments in groups.items():
        for name, moment in moments.items():
            weight = trainer.weights[name]
            trainer.optimiser.state[weight][kind] = moment.to(weight.device)
    return state
