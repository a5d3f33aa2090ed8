"""Chooses the training texts that a classifier keeps, to tell how novel a later text is."""

import time
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ...checkpoints.checkpoint import Checkpoint
from ...nn import SequenceClassifier
from ...tasks.novelty import KnownTexts
from ..objectives.classify import Classifying
from ..objectives.objective import Unit
from ..run.job import Job
from .features import extract, extracted, headless
from .head import Rows, rows_of

MOST_KEPT, MOST_COMPARED = 12_000, 1024  # in all, and of the one class that a text is compared with
MOST_MEASURED = 1000
USUAL_SHARE = 0.95  # of held-out texts, which would not need review


def classes_of(objective: Classifying, targets: Tensor) -> Tensor:
    is_one = objective.problem == "one_label"
    return targets if is_one else torch.zeros(len(targets), dtype=torch.long)


def in_turns(classes: Sequence[int]) -> list[int]:
    """Rows to keep: the first of each class, then the second of each, and so on."""
    seen, turns = Counter[int](), []
    for row, name in enumerate(classes):
        seen[name] += 1
        if seen[name] <= MOST_COMPARED:
            turns.append((seen[name], row))
    return [row for _, row in sorted(turns)[: max(MOST_KEPT, len(seen))]]


def known_texts(objective: Classifying, rows: Rows, held_out: Sequence[float] = ()) -> KnownTexts:
    """`rows` are in random order. `held_out` are the `distances` of texts that they lack."""
    classes = classes_of(objective, rows.targets)
    kept = in_turns(classes.tolist())
    usual = torch.tensor(held_out or [1.0]).quantile(USUAL_SHARE, interpolation="higher")
    vectors = functional.normalize(rows.features[kept]).half()
    return KnownTexts(vectors, classes[kept], usual.clamp(min=1e-3))


def distances(objective: Classifying, known: Rows, held: Tensor, logits: Tensor) -> list[float]:
    """How far held-out features, which got these logits, are from the known rows."""
    measure = known_texts(objective, known).distance
    scores, classes = (one.tolist() for one in logits.softmax(dim=1).max(dim=1))
    return list(map(measure, held[:MOST_MEASURED].numpy(), classes, scores))


def read_known(job: Job, saved: Checkpoint, units: Sequence[Unit], deadline: float) -> KnownTexts:
    """Run a fine-tuned classifier over as many of these units as there is time for."""
    objective, model = job.objective, saved.model(SequenceClassifier)
    assert isinstance(objective, Classifying)
    extractor = headless(saved, model, job.runtime)

    def read(chosen: Sequence[Unit], until: float) -> Rows:
        features = torch.cat(list(extract(extractor, objective, chosen, until)))
        return rows_of(model, objective, features, extracted(chosen, features))

    held = read(
        job.valid_units[:MOST_MEASURED], 0 if deadline < time.monotonic() + 60 else deadline
    )
    candidates = units[: 10 * MOST_KEPT]
    classes = classes_of(objective, objective.targets(candidates))
    known = read([candidates[at] for at in in_turns(classes.tolist())], deadline)
    with torch.no_grad():
        logits = model.classify(held.features)
    return known_texts(objective, known, distances(objective, known, held.features, logits))
