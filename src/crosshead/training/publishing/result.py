"""What a finished run says of itself."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ...errors import CrossheadError
from ..run.run_folder import RECORD, read_versioned

RECORD_FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Training:
    """The fields of the folder's training.json."""

    folder: str
    task: str
    start: str  # the checkpoint's name, or "scratch tiny"
    weights: str  # those kept: "best", "average", "head", or "refitted_head"
    steps: int  # that were taken; 0 for a head alone
    seconds: float
    data: dict[str, Any]  # files, columns and counts
    settings: dict[str, Any]  # as they were used, the defaults among them
    scores: dict[str, Any]  # on the validation examples
    history: list[dict[str, Any]]  # step, loss, valid_loss and valid_score at each check


def read_training(folder: Path) -> Training:
    record = read_versioned(folder / RECORD, RECORD_FORMAT_VERSION)
    record["folder"] = str(folder)
    try:
        return Training(**{field.name: record[field.name] for field in fields(Training)})
    except KeyError as error:
        raise CrossheadError(f"{folder / RECORD} lacks {error}. Restore it.") from error
