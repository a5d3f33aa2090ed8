"""Predicts each labelled row by a model that did not see it, though some labels are wrong."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ...tasks.nearest import nearest
from ..few_examples.heads import HeadFitter
from ..few_examples.texts import Texts
from ..linear_probe.linear_fit import minimise

STRICT, PENALTY = 100.0, 30.0  # a head too plain to learn wrong labels, and the one that judges
DISBELIEVED = math.log(0.05)  # a label's chance over the best one's, below which it teaches nothing
NEIGHBOURS, TEMPERATURE, UNSEEN = 50, 0.06, 0.003  # the last is the vote for a class with none


def held_out_logits(fitter: HeadFitter, texts: Texts) -> Tensor:
    """Logits for the labelled rows, and then for the unlabelled, which all labelled rows judge."""
    labelled, classes = texts.labelled, len(fitter.objective.labels)
    opinions = torch.zeros(len(texts.features), classes, 2)
    for fold in texts.folds.unique().tolist():
        others = labelled[texts.folds == fold]
        opinions[others] = judge(fitter, texts, labelled[texts.folds != fold], others)
    if len(texts.unlabelled):
        opinions[texts.unlabelled] = judge(fitter, texts, labelled, texts.unlabelled)
    one_label = fitter.objective.problem == "one_label"
    trust = weigh(opinions[labelled], texts.targets[labelled]) if one_label else torch.ones(2)
    return opinions[torch.cat([labelled, texts.unlabelled])] @ trust


def judge(fitter: HeadFitter, texts: Texts, taught: Tensor, asked: Tensor) -> Tensor:
    """For each row asked and each class, a head's logit and the log of the neighbours' votes."""
    taught = torch.cat([taught, texts.names])
    features, targets = texts.features[taught], texts.targets[taught]
    if fitter.objective.problem != "one_label":
        logits = functional.linear(texts.features[asked], *fitter.fit(features, targets, PENALTY))
        return torch.stack([logits, torch.zeros_like(logits)], dim=2)
    own = functional.linear(features, *fitter.fit(features, targets, STRICT))
    believed = own.gather(1, targets[:, None])[:, 0] - own.amax(dim=1) >= DISBELIEVED
    features, targets = features[believed], targets[believed]
    logits = functional.linear(texts.features[asked], *fitter.fit(features, targets, PENALTY))
    cosines, rows = nearest(texts.features[asked], features, NEIGHBOURS)
    votes = torch.full_like(logits, UNSEEN).scatter_add(
        1, targets[rows], (cosines / TEMPERATURE).softmax(1)
    )
    return torch.stack([logits, votes.log()], dim=2)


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

    return minimise(cost, torch.tensor([0.0, -1.0, -2.0]))[:2].exp()
