"""What a finished run says of itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import CrossheadError
from ..text.json_file import read_json
from .run_folder import RECORD, checked_version


@dataclass(frozen=True, kw_only=True)
class Training:
    """The fields of the folder's training.json."""

    folder: str
    task: str
    start: str  # the checkpoint's name, or "scratch tiny"
    weights: str  # which of the run's weights were kept, in words
    steps: int  # that were taken; 0 for a head alone
    seconds: float
    data: dict[str, Any]  # files, columns and counts
    settings: dict[str, Any]  # as they were used, the defaults among them
    scores: dict[str, Any]  # on the validation examples
    history: list[dict[str, Any]]  # step, loss, valid_loss and valid_score at each check


def read_training(folder: Path) -> Training:
    record = checked_version(read_json(folder / RECORD), folder / RECORD)
    del record["format_version"]
    try:
        return Training(folder=str(folder), **record)
    except TypeError as error:
        raise CrossheadError(f"{folder / RECORD} is damaged ({error}). Restore it.") from error
