"""Turns held-out logits into what `review` says of each row."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import compress

import torch
from torch import Tensor

from ...declarations.review import ReviewedRow
from ...evaluation.examples import Example
from ..data.corpus import Split, same_text
from ..objectives.classify import Classifying
from .choosing import most_useful

SURE = 0.9  # of suspicion, from which a label looks wrong and not merely doubtful
CONFUSION_WEIGHT = 0.5
MISSPELT = 0.8  # the likeness of two spellings


def as_read(split: Split, example: Example) -> ReviewedRow:
    label = example.expected
    if isinstance(label, list):
        label = ",".join(label) or None
    return ReviewedRow(
        source=split.table.name, number=example.number, text=example.input, label=label
    )


def guesses(objective: Classifying, logits: Tensor) -> list[str]:
    if objective.problem == "one_label":
        return [objective.labels[at] for at in logits.argmax(dim=1).tolist()]
    return [",".join(compress(objective.labels, row)) or "[]" for row in (logits > 0).tolist()]


def odds_against(logits: Tensor, targets: Tensor) -> Tensor:
    """The log-odds of each row's best other label over its own, if they are above even then less
    where the two are often taken for each other, since there it is the model that tends to err."""
    best, rivals = logits.scatter(1, targets[:, None], -torch.inf).max(dim=1)
    margins, classes = best - logits.gather(1, targets[:, None])[:, 0], logits.shape[1]
    taken = torch.zeros(classes, classes).index_add(
        0, logits.argmax(dim=1), (logits / 2).softmax(1)
    )
    taken = taken.fill_diagonal_(0).clamp(min=1e-9)
    usual = (taken[rivals, targets] * (classes - 1) / taken.sum(dim=1)[rivals]).log()
    return torch.where(
        margins > 0, (margins - CONFUSION_WEIGHT * usual).maximum(margins / 4), margins
    )


def judged(
    objective: Classifying, split: Split, logits: Tensor, targets: Tensor
) -> list[ReviewedRow]:
    """A verdict on each labelled example."""
    if objective.problem == "one_label":
        lone = objective.counts == 1  # likely a slip itself, so it speaks against no other row
        logits = torch.where(lone & (targets[:, None] != torch.arange(len(lone))), -1e4, logits)
        against = odds_against(logits, targets)
    else:
        against = (logits * (1 - 2 * targets)).amax(dim=1)
    copies: dict[tuple[str, ...], dict[tuple[str, ...], int]] = {}  # each label's first row
    for example in split.examples:
        copies.setdefault(same_text(example), {}).setdefault(
            tuple(example.expected), example.number
        )
    counts = dict(zip(objective.labels, objective.counts.tolist(), strict=True))
    common = [label for label in counts if counts[label] > 1]

    def verdict(example: Example, suspicion: float, guess: str) -> ReviewedRow:
        differing = (
            one for one in copies[same_text(example)].items() if list(one[0]) != example.expected
        )
        reasons = []
        if suspicion > 0.5:
            reasons.append(
                "The label looks wrong." if suspicion >= SURE else "The label is doubtful."
            )
        if other := next(differing, None):
            label = ",".join(other[0]) or "no label"
            reasons.append(f"A duplicate on {split.table.unit} {other[1]} has {label}.")
        if lone := [label for label in example.expected if counts[label] == 1]:
            reasons.append(f"No other row has {lone[0]}.")
            meant = get_close_matches(lone[0], common, n=1, cutoff=MISSPELT)
            if meant and objective.problem == "one_label":
                suspicion, guess = max(suspicion, SURE), meant[0]
        return replace(
            as_read(split, example),
            suspicion=max(suspicion, 0.5 * bool(reasons)),
            suggested_label=guess if suspicion > 0.5 else None,
            reason=" ".join(reasons) or None,
        )

    suspicions = against.double().sigmoid().tolist()
    return list(map(verdict, split.examples, suspicions, guesses(objective, logits)))


def suggested(
    objective: Classifying,
    rows: Sequence[ReviewedRow],
    logits: Tensor,
    features: Tensor,
    count: int,
) -> list[ReviewedRow]:
    """The same unlabelled rows with guesses, and the `count` most useful with their ranks."""
    rows = [
        replace(row, suggested_label=guess)
        for row, guess in zip(rows, guesses(objective, logits), strict=True)
    ]
    if objective.problem == "one_label":
        chances, classes = logits.softmax(dim=1).topk(2)
        doubts, between = 1 - chances[:, 0] + chances[:, 1], "{} or {}"
    else:
        nearest, classes = logits.abs().topk(1, largest=False)
        doubts, between = 2 * (-nearest[:, 0]).sigmoid(), "whether {} applies"
    for rank, at in enumerate(most_useful(doubts, features, count), start=1):
        doubt = between.format(*(objective.labels[one] for one in classes[at].tolist()))
        reason = f"Worth labelling, to settle {doubt}."
        rows[at] = replace(rows[at], label_next=rank, reason=reason)
    return rows
