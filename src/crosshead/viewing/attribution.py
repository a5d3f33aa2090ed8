"""Which words moved a classifier's label: each is taken out, and the model is run again.

Attention would not tell. A word can get much of it and change nothing.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

from ..nn import SequenceClassifier
from .predictions import label_scores
from .subject import Run
from .tokens import Word

BUDGET = 8000  # tokens to run in all, or as many as `FEWEST_PASSES` take
FEWEST_PASSES = 16
CONTRACTION = re.compile(r"\w+(?:['’]\w*)+")


@dataclass(frozen=True)
class Attribution:
    """A `text` of one word, or of a few in a long input, and what the label owes to it.

    effect: By how much the label's log-odds fall without it. Negative if it speaks against the
        label. For a regression, by how much the value falls.
    score: The label's probability without it, or the value.
    word_index: Of its first word, counted from 0. Punctuation counts as words.
    """

    text: str
    effect: float
    score: float
    word_index: int


class Removal(NamedTuple):
    words: range
    rows: list[int]
    effect: float
    score: float


def whole_words(words: Sequence[Word], run: Run) -> list[Word]:
    """The same, with a contraction such as "wasn't" as one word."""
    found: list[Word] = []
    for word in words:
        before, own = found and run.places.get(found[-1].rows[-1]), run.places.get(word.rows[0])
        touches = before and own and (before[0], before[2]) == own[:2]
        if touches and CONTRACTION.fullmatch(found[-1].text + word.text):
            found[-1] = Word(found[-1].text + word.text, found[-1].rows + word.rows)
        else:
            found.append(word)
    return found


def removals(
    model: SequenceClassifier, run: Run, words: Sequence[Word], budget: int
) -> list[Removal]:
    """In the text's order. Where the budget is short, whole phrases are taken out, and those
    that mattered most are halved again and again."""
    logits = run.through(model)[0].float()
    label = int(logits.argmax())

    def without(some: range) -> Removal:
        gone = {row for at in some for row in words[at].rows}
        rest = [row for row in range(len(run.ids)) if row not in gone] or [0]
        segments = run.segments and [run.segments[row] for row in rest]
        shorter = replace(run, ids=[run.ids[row] for row in rest], segments=segments)
        own = shorter.through(model)[0].float()
        effect = log_odds(model, logits, label) - log_odds(model, own, label)
        return Removal(some, sorted(gone), effect, label_scores(model, own)[label].item())

    passes = max(budget // len(run.ids), FEWEST_PASSES)
    size = 1 if len(words) <= passes else ceil(2 * len(words) / passes)
    phrases = [range(at, min(at + size, len(words))) for at in range(0, len(words), size)]
    found = [without(one) for one in phrases]
    passes -= len(found)
    while divisible := [one for one in found if len(one.words) > 1] if passes >= 2 else []:
        strongest = max(divisible, key=lambda one: abs(one.effect) / len(one.words) ** 0.5)
        at, some = found.index(strongest), strongest.words
        found[at : at + 1] = without(some[: len(some) // 2]), without(some[len(some) // 2 :])
        passes -= 2
    return found


def log_odds(model: SequenceClassifier, logits: Tensor, label: int) -> float:
    """Unlike a probability near 1, these still move when the model is sure."""
    if model.problem != "one_label" or len(logits) == 1:
        return logits[label].item()
    others = torch.cat([logits[:label], logits[label + 1 :]])
    return (logits[label] - others.logsumexp(0)).item()
