"""Scores a way to train by cross-validation, and then trains that way on every row."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..linear_probe.head import Rows
from ..linear_probe.known_texts import distances
from ..optimisation.state import Weights
from .heads import Calibration, HeadFitter, Layer, calibrate, spread_of
from .propagation import Neighbours, guess_labels
from .texts import Texts
from .tuning import Tuner

GUESSES_TUNED, GUESSES_READ = 1500, 2500  # in each fold, for the body and then for its head
GUESSES_PENALTY = 3  # times the labels' own, since some guesses are wrong
SHARPNESS = 2  # of the first guesses, which a penalised head makes too timid


class Method(NamedTuple):
    penalty: float
    label_names: bool = False
    self_training: bool = False
    contrastive_tuning: bool = False


@dataclass
class Trial:
    method: Method
    logits: Tensor  # of each labelled row, calibrated, from the fold that did not see it
    loss: float
    calibration: Calibration
    held: list[tuple[Rows, Tensor, Tensor]]  # a fold's rows; the others' features and logits
    tuned: list[Weights]
    spread: Tensor  # of the folds' logits for the labelled rows that they learned from


class OutOfTime(Exception):
    """A trial would not end by its deadline."""


class CrossValidation:
    def __init__(self, fitter: HeadFitter, texts: Texts, features: Tensor) -> None:
        """`features` are the texts' as the head's last layer gets them."""
        self.fitter, self.texts, self.features = fitter, texts, features
        self.tuner: Tuner | None = None
        self._guesses: dict[int | None, tuple[Tensor, Tensor]] = {}

    def trial(self, method: Method, deadline: float) -> Trial:
        texts, folds = self.texts, self.texts.folds.unique().tolist()
        logits = torch.zeros(len(texts.folds), len(self.fitter.objective.labels))
        began, held, tuned, fitted = time.monotonic(), [], [], []
        for done, fold in enumerate(folds):
            # Training on every row afterwards takes about as long as another fold.
            each = (time.monotonic() - began) / max(done, 1)
            if time.monotonic() + each * (len(folds) + 1 - done) > deadline:
                raise OutOfTime
            own, others = (
                texts.labelled[mask] for mask in (texts.folds != fold, texts.folds == fold)
            )
            rows, targets = self._taught(method, fold)
            pooled, features = texts.features, self.features
            if method.contrastive_tuning and self.tuner:
                rows, targets = self._some_guesses(rows, targets, GUESSES_READ)
                tuned.append(self._tune(self.tuner, rows, targets))
                read = torch.cat([rows, others])
                pooled = features = pooled.index_copy(0, read, self.tuner.features(read))
            layer = self._fit(method, features[rows], targets)
            logits[others] = functional.linear(features[others], *layer)
            fitted.append(functional.linear(features[own], *layer))
            held.append((Rows(pooled[own], texts.targets[own]), pooled[others], logits[others]))
        calibration, loss = calibrate(self.fitter, logits, texts.targets[texts.labelled])
        spread = spread_of(torch.cat(fitted))
        return Trial(method, calibration(logits), loss, calibration, held, tuned, spread)

    def finish(self, trial: Trial) -> tuple[Layer, Tensor]:
        """The last layer for all rows, and the labelled rows' features.

        The folds' tuned weights are averaged, which learns from every row at no further cost.
        """
        rows, targets = self._taught(trial.method, None)
        pooled, features = self.texts.features, self.features
        if trial.tuned and self.tuner:
            each = {name: [one[name] for one in trial.tuned] for name in trial.tuned[0]}
            self.tuner.use({name: torch.stack(own).mean(dim=0) for name, own in each.items()})
            self.tuner.finish()
            pooled = features = pooled.index_copy(0, rows, self.tuner.features(rows, keep=False))
        layer = self._fit(trial.method, features[rows], targets)
        if trial.method.self_training:  # it saw more guesses than a fold, so its logits are larger
            own = spread_of(functional.linear(features[self.texts.labelled], *layer))
            layer = layer[0] * trial.spread / own, layer[1] * trial.spread / own
        return trial.calibration.folded_into(layer), pooled[self.texts.labelled]

    def held_out_distances(self, trial: Trial) -> list[float]:
        objective, calibrated = self.fitter.objective, trial.calibration
        each = (
            distances(objective, own, others, calibrated(logits))
            for own, others, logits in trial.held
        )
        return [one for fold in each for one in fold]

    def _fit(self, method: Method, features: Tensor, targets: Tensor) -> Layer:
        penalty = method.penalty * (GUESSES_PENALTY if method.self_training else 1)
        return self.fitter.fit(features, targets, penalty)

    def _taught(self, method: Method, fold: int | None) -> tuple[Tensor, Tensor]:
        """The rows to learn from, and their targets. Neither depends on the labels of `fold`."""
        texts = self.texts
        rows = texts.labelled if fold is None else texts.labelled[texts.folds != fold]
        rows = torch.cat([rows, texts.names]) if method.label_names else rows
        targets = texts.targets[rows]
        if not method.self_training:
            return rows, targets
        if fold not in self._guesses:
            layer = self.fitter.fit(self.features[rows], targets, method.penalty)
            chances = (SHARPNESS * functional.linear(self.features, *layer)).softmax(dim=1)
            self._guesses[fold] = guess_labels(
                self._neighbours, chances, rows, targets, texts.unlabelled
            )
        guessed, classes = self._guesses[fold]
        return torch.cat([rows, guessed]), torch.cat([targets, classes])

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.texts.features)

    def _some_guesses(self, rows: Tensor, targets: Tensor, most: int) -> tuple[Tensor, Tensor]:
        """The same, but with no more than `most` unlabelled rows, at random."""
        sure = int((rows < len(self.texts.targets)).sum())
        kept = torch.cat([torch.arange(sure), sure + torch.randperm(len(rows) - sure)[:most]])
        return rows[kept], targets[kept]

    def _tune(self, tuner: Tuner, rows: Tensor, targets: Tensor) -> Weights:
        rows, targets = self._some_guesses(rows, targets, GUESSES_TUNED)
        counts = targets.bincount(minlength=len(self.fitter.objective.labels))
        weights = self.fitter.objective.weights_for(counts, 0)
        weights = torch.ones(len(counts)) if weights is None else weights / weights.min()
        tuned = tuner.tune(
            rows, targets, self.texts.features[rows], weights.round().long()[targets]
        )
        tuner.use(tuned)
        return tuned
