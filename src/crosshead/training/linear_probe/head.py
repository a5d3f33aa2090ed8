"""Fits the head alone, on a frozen body's features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...errors import CrossheadError
from ...nn import SequenceClassifier
from ...nn.heads import Head
from ...nn.primitives import Linear
from ..objectives import Objective
from ..objectives.objective import Unit
from ..optimisation.state import point_at
from ..optimisation.trainer import Validation
from .linear_fit import LinearFit

TRANSFORM_SPREAD = 0.1


class Rows(NamedTuple):
    features: Tensor
    targets: Tensor


@dataclass
class FittedHead:
    validation: Validation
    penalty: float
    logits: Tensor  # of the validation rows, from before any refit
    targets: Tensor
    history: list[dict[str, Any]] = field(default_factory=list)


def fit_head(
    model: Any,
    objective: Objective,
    features: Tensor,
    units: Sequence[Unit],
    held: int,
    refit: bool,
) -> FittedHead:
    """Fit the head to the `features` of `units`, of which the first `held` are for validation.

    The penalty is chosen on those. With `refit`, the head then learns from them too.
    """
    features = last_inputs(model, features)
    border = sum(len(one.targets) for one in units[:held])
    valid = rows_of(model, objective, features[:border], units[:held])
    train = rows_of(model, objective, features[border:], units[held:])

    output = model.output
    fit = LinearFit(objective.loss, train.features, output.out_features, output.bias is not None)
    best, history = None, []
    for step, penalty in enumerate(fit.path(*train), start=1):
        logits = functional.linear(valid.features, *fit.layer())
        validation = validated(objective, logits.clone(), valid.targets)
        own = validated(objective, functional.linear(train.features, *fit.layer()), train.targets)
        history.append(point_at(step, own.loss, validation))
        if best and validation.loss >= best.validation.loss:
            break
        best, layer = FittedHead(validation, penalty, logits, valid.targets, history), fit.layer()
    assert best is not None
    if refit:
        features, targets = map(torch.cat, zip(train, valid, strict=True))
        fit.refit(features, targets, best.penalty)
        layer = fit.layer()
    set_output(model, layer)
    return best


def last_inputs(model: Any, features: Tensor) -> Tensor:
    """Set any layers before the head's last to hand the features on. Returns what that one gets."""
    if not features.isfinite().all():
        raise CrossheadError("The model's output is not finite. Download or train it again.")
    if isinstance(model.transform, Linear):
        # Small inputs pass through the activation nearly linearly, and the norm scales them back.
        gain = TRANSFORM_SPREAD / features.std().clamp(min=1e-6)
        model.transform.weight = nn.Parameter(gain * torch.eye(features.shape[1]))
        features = model.norm(model.transform(features)).detach()
    if isinstance(model, SequenceClassifier) and isinstance(model.pooler, Linear):
        pass_through(model.pooler, features)
        features = model.pooler(features).detach()
        if model.pooler.activation == "relu":  # dropping so shifted a feature would drown the rest
            model.dropout.p = 0.0
    return features


def set_output(model: Any, layer: tuple[Tensor, Tensor]) -> None:
    for parameter, value in zip(model.output.parameters(), layer, strict=False):
        parameter.data = value


def rows_of(model: Head, objective: Objective, features: Tensor, units: Sequence[Unit]) -> Rows:
    if not isinstance(model, SequenceClassifier):
        return Rows(features, objective.targets(units).cpu())
    each = {one.example: one for one in units}
    return Rows(by_example(features, units), objective.targets(list(each.values())).cpu())


def by_example(features: Tensor, units: Sequence[Unit]) -> Tensor:
    """The mean of each example's windows, in order of appearance. Prediction averages their logits,
    which comes to the same."""
    row_of = {
        example: row for row, example in enumerate(dict.fromkeys(one.example for one in units))
    }
    rows = torch.tensor([row_of[one.example] for one in units])
    sums = features.new_zeros(len(row_of), features.shape[1]).index_add(0, rows, features)
    return sums / rows.bincount()[:, None]


def pass_through(pooler: Linear, features: Tensor) -> None:
    """A family's classifier may have a layer before the last. Set it to carry each feature through
    the straight part of its activation: the fit stays linear, and transformers opens the result."""
    gain = 0.25 / features.std(dim=0).clamp(min=1e-6)
    shift = 0.75 if pooler.activation == "relu" else 0.0
    pooler.weight = nn.Parameter(gain.diag())
    pooler.bias = nn.Parameter(shift - features.mean(dim=0) * gain)


def validated(objective: Objective, logits: Tensor, targets: Tensor) -> Validation:
    right, possible = objective.count_correct(logits, targets) if objective.measure else (0, 0)
    loss = objective.loss(logits, targets, 0.0, 1 / len(targets)).item()
    return Validation(loss, 100 * right / max(possible, 1) if objective.measure else None)
