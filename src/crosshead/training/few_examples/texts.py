"""All that a classifier may learn from: labelled rows, the labels' names, and unlabelled texts."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from operator import attrgetter

import torch
from torch import Tensor

from ...errors import logger
from ...evaluation.examples import Example
from ...nn.heads import Head
from ..data.corpus import Split, same_text, texts_of
from ..data.split import folds_of
from ..linear_probe.features import extract
from ..linear_probe.head import by_example
from ..objectives.classify import Classifying
from ..objectives.objective import Unit

MOST_UNLABELLED, MOST_CHARACTERS = 20_000, 1_500_000  # every text is compared with every other
NAMED_ROWS = 50  # of a class, beyond which its name adds nothing
MOST_SCORES = 20_000_000  # of unlabelled texts for classes


@dataclass
class Texts:
    """A row for each text: first the labelled ones, then the names, then the unlabelled ones."""

    windows: list[list[Unit]]
    features: Tensor  # from the body as it came
    targets: Tensor  # of the labelled rows and the names
    folds: Tensor  # of the labelled rows

    @property
    def labelled(self) -> Tensor:
        return torch.arange(len(self.folds))

    @property
    def names(self) -> Tensor:
        return torch.arange(len(self.folds), len(self.targets))

    @property
    def unlabelled(self) -> Tensor:
        return torch.arange(len(self.targets), len(self.features))

    def extend(
        self, objective: Classifying, extractor: Head, split: Split, deadline: float
    ) -> None:
        """Add a row for each example that there is time for. Any with a label must come first."""
        units = objective.all_units(split)
        features = torch.cat(list(extract(extractor, objective, units, deadline)))
        windows = windows_of(units[: len(features)])
        self.windows += windows
        self.features = torch.cat([self.features, by_example(features, units[: len(features)])])
        if split.examples[0].expected:
            self.targets = torch.cat([self.targets, targets_of(objective, windows)])


def labelled_texts(
    objective: Classifying, split: Split, units: Sequence[Unit], features: Tensor, folds: int
) -> Texts:
    """From the features of these units of a split."""
    order = sorted(range(len(units)), key=lambda at: units[at].example)
    units = [units[at] for at in order]
    windows = windows_of(units)
    examples = [split.examples[own[0].example] for own in windows]
    # A row with several labels is spread with the rarest, which has most need of it.
    counts = dict(zip(objective.labels, objective.counts.tolist(), strict=True))
    classes = [
        None
        if objective.problem == "regression"
        else min(one.expected, key=counts.__getitem__, default=None)
        for one in examples
    ]
    fold_of = folds_of(
        [same_text(one) for one in examples], classes, folds, objective.settings["seed"]
    )
    features = by_example(features[order], units)
    return Texts(windows, features, targets_of(objective, windows), torch.tensor(fold_of))


def windows_of(units: Sequence[Unit]) -> list[list[Unit]]:
    return [list(own) for _, own in groupby(units, attrgetter("example"))]


def targets_of(objective: Classifying, windows: Sequence[Sequence[Unit]]) -> Tensor:
    return objective.targets([own[0] for own in windows]).cpu()


def label_names(objective: Classifying, split: Split) -> Split | None:
    """Each label's words as an example of it, if all labels are words and the inputs one text."""
    if objective.problem != "one_label" or objective.counts.min() > NAMED_ROWS:
        return None
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", label) for label in objective.labels)
    names = [" ".join(name.split()) for name in spaced]
    words = {re.sub(r"[\d ]", "", name).casefold() for name in names}  # LABEL_0 says nothing
    if len(words) < len(names) or "" in words or split.columns.pair_column:
        return None
    pairs = zip(names, objective.labels, strict=True)
    return replace(split, examples=[Example(0, name, [label]) for name, label in pairs])


def sample_of(objective: Classifying, unlabelled: Split) -> Split:
    """The unlabelled texts in random order, and no more of them than the limits allow."""
    most = min(MOST_UNLABELLED, MOST_SCORES // len(objective.labels), len(unlabelled.examples))
    drawn = random.Random(objective.settings["seed"]).sample(unlabelled.examples, most)
    before = accumulate((sum(map(len, texts_of(one))) for one in drawn), initial=0)
    drawn = [one for one, size in zip(drawn, before, strict=False) if size < MOST_CHARACTERS]
    if len(drawn) < len(unlabelled.examples):
        logger.info(f"{unlabelled.table.name}: taking {len(drawn):,} of its texts, at random.")
    return replace(unlabelled, examples=drawn)
