"""The record of a finished run."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ...checkpoints.checkpoint import Checkpoint
from ...errors import CrossheadError
from ..run.run_folder import RECORD, read_versioned

RECORD_FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Training:
    """The result of `train`. The folder's training.json has the same fields.

    folder, task: Where the model is, and what it does.
    start: The checkpoint that it began from, or such as "scratch tiny".
    weights: Which were kept: "best", "average", "head", "refitted_head" or "tuned".
    steps, seconds: How long it took. A head that is trained alone takes 0 steps.
    data: The files, columns and counts.
    settings: As they were used, with the defaults.
    scores: On the validation examples, or by cross-validation if `settings` has "folds".
    history: The step, loss, valid_loss and valid_score at each validation.
    """

    folder: str
    task: str
    start: str
    weights: str
    steps: int
    seconds: float
    data: dict[str, Any]
    settings: dict[str, Any]
    scores: dict[str, Any]
    history: list[dict[str, Any]]


def read_training(folder: Path) -> Training:
    record = read_versioned(folder / RECORD, RECORD_FORMAT_VERSION)
    record["folder"] = str(folder)
    try:
        return Training(**{field.name: record[field.name] for field in fields(Training)})
    except KeyError as error:
        raise CrossheadError(f"{folder / RECORD} lacks {error}. Restore it.") from error


def body_began_as(checkpoint: Checkpoint) -> str | None:
    """If `train` has taught this classifier's body its labels, the name of the body before that."""
    if checkpoint.manifest.get("task") != "classify" or not (checkpoint.folder / RECORD).exists():
        return None
    training = read_training(checkpoint.folder)
    return training.start if training.steps else checkpoint.manifest.get("body_began_as")
