"""Fits a classifier's last layer to some rows, and turns its logits into honest probabilities."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..linear_probe.linear_fit import LinearFit, minimise
from ..objectives.classify import Classifying

Layer = tuple[Tensor, Tensor]  # a weight and a bias


@dataclass(frozen=True)
class HeadFitter:
    objective: Classifying
    has_bias: bool
    # A sentence's meaning is in its vector's direction. A layer with no bias that is fitted to
    # directions ranks the labels alike at any length, so prediction needs no step of its own.
    by_direction: bool

    def fit(self, features: Tensor, targets: Tensor, penalty: float) -> Layer:
        objective, weights = self.objective, self.objective.weights
        if objective.problem == "one_label":
            weights = objective.weights_for(targets.bincount(minlength=len(objective.labels)), 0)
        if self.by_direction:
            features = functional.normalize(features) * features.norm(dim=1).mean()
        loss = partial(objective.weighted_loss, weights)
        has_bias = self.has_bias and not self.by_direction
        fit = LinearFit(loss, features, len(objective.labels), has_bias)
        fit.refit(features, targets, penalty)
        return fit.layer()


class Calibration(NamedTuple):
    """Logits times `scale`, plus a `shift` for each class."""

    scale: Tensor
    shift: Tensor

    def __call__(self, logits: Tensor) -> Tensor:
        return logits * self.scale + self.shift

    def folded_into(self, layer: Layer) -> Layer:
        return layer[0] * self.scale, self(layer[1])


def calibrate(fitter: HeadFitter, logits: Tensor, targets: Tensor) -> tuple[Calibration, float]:
    """Fit a calibration to held-out logits. Returns it, and the loss that it leaves.

    It has two numbers, so that few rows suffice: a temperature, and how much to favour a class for
    being common.
    """
    objective = fitter.objective
    if objective.problem != "one_label":
        loss = objective.loss(logits.clone(), targets, 0.0, 1 / len(targets))
        return Calibration(torch.ones(()), torch.zeros(logits.shape[1])), loss.item()
    counts = objective.counts.float()
    weights = torch.ones_like(counts) if objective.weights is None else objective.weights
    weights = (weights * (counts > 1))[targets]  # a class's only example could not be got right
    weights = weights / weights.sum().clamp(min=1e-9)
    commonness = (
        (counts.log() - counts.log().mean()) * fitter.has_bias * (objective.weights is not None)
    )
    # As in Platt's method, a run of right answers is not taken to prove certainty.
    smoothing = min(2 / (len(targets) + 2), 0.2)
    spread = spread_of(logits)

    def at(point: Tensor) -> Calibration:
        return Calibration(point[0].clamp(-3, 4).exp() / spread, point[1] * commonness)

    def cost(point: Tensor) -> Tensor:
        each = functional.cross_entropy(
            at(point)(logits), targets, reduction="none", label_smoothing=smoothing
        )
        return (each * weights).sum()

    best = minimise(cost, torch.zeros(2))
    return at(best), cost(best).item()


def spread_of(logits: Tensor) -> Tensor:
    return (logits - logits.mean(dim=1, keepdim=True)).std().clamp(min=1e-6)
