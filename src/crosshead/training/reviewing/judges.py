"""Predicts each labelled row by a model that did not see it, though some labels are wrong."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ..few_examples.heads import HeadFitter
from ..few_examples.texts import Texts
from ..linear_probe.linear_fit import minimise
from .likeness import Likeness

STRICT, PENALTY = 100.0, 30.0  # a head too plain to learn wrong labels, and the one that judges
DISBELIEVED = math.log(0.05)  # a label's chance over the best one's, below which it teaches nothing
LIKENESS_SCALE = 10


def held_out_logits(fitter: HeadFitter, texts: Texts) -> Tensor:
    """Logits for the labelled rows, and then for the unlabelled, which all labelled rows judge."""
    labelled, likeness = texts.labelled, Likeness(texts)
    opinions = torch.zeros(len(texts.features), len(fitter.objective.labels), 2)
    rounds = [
        (labelled[texts.folds != fold], labelled[texts.folds == fold])
        for fold in texts.folds.unique()
    ]
    for taught, asked in [*rounds, (labelled, texts.unlabelled)]:
        if len(asked):
            opinions[asked] = judge(
                fitter, texts, likeness, torch.cat([taught, texts.names]), asked
            )
    one_label = fitter.objective.problem == "one_label"
    trust = weigh(opinions[labelled], texts.targets[labelled]) if one_label else torch.ones(2)
    return opinions[torch.cat([labelled, texts.unlabelled])] @ trust


def judge(
    fitter: HeadFitter, texts: Texts, likeness: Likeness, taught: Tensor, asked: Tensor
) -> Tensor:
    """For each row asked and each class, a head's logit and how like its nearest rows it is."""

    def logits(taught: Tensor, asked: Tensor, penalty: float) -> Tensor:
        layer = fitter.fit(texts.features[taught], texts.targets[taught], penalty)
        return functional.linear(texts.features[asked], *layer)

    if fitter.objective.problem != "one_label":
        return functional.pad(logits(taught, asked, PENALTY)[..., None], (0, 1))
    own = logits(taught, taught, STRICT)
    taught = taught[
        own.gather(1, texts.targets[taught, None])[:, 0] - own.amax(dim=1) >= DISBELIEVED
    ]
    alike = LIKENESS_SCALE * likeness.to_classes(asked, taught, own.shape[1])
    return torch.stack([logits(taught, asked, PENALTY), alike], dim=2)


def weigh(opinions: Tensor, targets: Tensor) -> Tensor:
    """How far to trust each opinion: as best explains the labels, if some share is at random."""
    classes = opinions.shape[1]

    def cost(point: Tensor) -> Tensor:
        chances = (opinions @ point[:2].exp()).softmax(dim=1).gather(1, targets[:, None])
        wrong = 0.01 + 0.5 * point[2].sigmoid()
        # The penalty keeps a few rows that are all right from making every guess certain.
        return (
            point[:2].square().sum() - ((1 - wrong) * chances + wrong / classes).log().sum()
        ) / len(targets)

    return minimise(cost, torch.tensor([0.0, 0.0, -2.0]))[:2].exp()
