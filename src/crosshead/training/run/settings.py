"""What a caller may ask of a run. None leaves the choice to the run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from ...errors import CrossheadError
from ...tasks.options import flag, number, whole_number

WHOLE_NUMBERS = {
    "steps": (1, 10**9),
    "batch_tokens": (1, 10**7),
    "max_tokens": (16, 8192),
    "vocabulary": (300, 500_000),
    "patience": (0, 10**6),
    "seed": (0, 2**63 - 1),
}
NUMBERS = {
    "minutes": (0.001, 10**6),
    "epochs": (0.001, 10**6),
    "learning_rate": (1e-12, 10**6),
    "warmup": (0, 1),
    "weight_decay": (0, 10),
    "dropout": (0, 0.9),
    "label_smoothing": (0, 0.9),
    "clip": (0, 10**6),
    "valid_fraction": (0.0001, 0.5),
    "save_every": (0, 10**6),
}
CHOICES = {"scratch": ("tiny", "base"), "problem": ("one_label", "multi_label", "regression")}
FILES = ("model", "target_file", "valid", "valid_target_file")
WRITING = ("translate", "summarize", "generate")
ONLY_FOR = {
    "problem": ("classify",),
    "pair_column": ("classify", "answer"),
    "whole": ("fill", "generate"),
    "label_column": ("classify", "tag", "answer", *WRITING),
    "target_file": WRITING,
    "valid_target_file": WRITING,
    "source": ("translate",),
    "target": ("translate",),
    "prefix": ("translate", "summarize"),
}
RIVALS = (
    ("model", "scratch"),
    ("steps", "epochs"),
    ("valid", "valid_fraction"),
    ("model", "vocabulary"),
)
STEP_SETTINGS = (
    *("epochs", "steps", "batch_tokens", "learning_rate", "warmup", "weight_decay", "dropout"),
    *("label_smoothing", "clip", "patience"),
)
# A resumed run may change these. Its data may move, too: the content is what is compared.
MAY_CHANGE = ("learning_rate", "clip", "save_every", "target_file", "valid", "valid_target_file")


@dataclass(frozen=True)
class Settings:
    # Where to start
    model: str | None = None
    scratch: str | None = None
    vocabulary: int | None = None
    freeze: bool | None = None
    precision: str = "auto"
    # The data
    target_file: str | None = None
    valid: str | None = None
    valid_target_file: str | None = None
    valid_fraction: float | None = None
    column: list[str] | None = None
    pair_column: str | None = None
    label_column: list[str] | None = None
    sheet: str | None = None
    encoding: str | None = None
    format: str | None = None
    header: bool | None = None
    whole: bool | None = None
    problem: str | None = None
    source: str | None = None
    target: str | None = None
    prefix: str | None = None
    max_tokens: int | None = None
    # The schedule
    minutes: float | None = None
    epochs: float | None = None
    steps: int | None = None
    batch_tokens: int | None = None
    learning_rate: float | None = None
    warmup: float | None = None
    weight_decay: float | None = None
    dropout: float | None = None
    label_smoothing: float | None = None
    clip: float | None = None
    patience: int | None = None
    seed: int = 0
    save_every: float = 5.0  # minutes

    @property
    def has_budget(self) -> bool:
        return any((self.minutes, self.epochs, self.steps))


def spelled(name: str) -> str:
    return {"source": "--from", "target": "--to"}.get(name, f"--{name.replace('_', '-')}")


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that were given, each in the form in which a run stores it."""
    names = [field.name for field in fields(Settings)]
    if unknown := [name for name in given if name not in names]:
        raise CrossheadError(f"train has no setting {unknown[0]}. It has {', '.join(names)}.")
    stated = {name: value for name, value in given.items() if value is not None}
    if stated.get("precision") == "auto":
        del stated["precision"]
    return {name: one_checked(name, value) for name, value in stated.items()}


def one_checked(name: str, value: Any) -> Any:
    if name in WHOLE_NUMBERS:
        return whole_number(name, value, *WHOLE_NUMBERS[name])
    if name in NUMBERS:
        return number(name, value, *NUMBERS[name])
    if name in ("freeze", "header", "whole"):
        return flag(name, value)
    if name in ("column", "label_column"):
        return [str(one) for one in (value if isinstance(value, list | tuple) else [value])]
    value = os.fspath(value) if name in FILES and isinstance(value, os.PathLike) else value
    if not isinstance(value, str):
        raise CrossheadError(f"{name} is a string, not {type(value).__name__}.")
    if name in CHOICES:
        value = value.lower().replace("-", "_")
        if value not in CHOICES[name]:
            raise CrossheadError(f"{name} is one of {', '.join(CHOICES[name])}, not {value!r}.")
    return value


def for_task(task: str, given: Mapping[str, Any]) -> Settings:
    """Refuses settings that contradict each other or the task."""
    for name, tasks in ONLY_FOR.items():
        if name in given and task not in tasks:
            raise CrossheadError(f"{spelled(name)} is for {', '.join(tasks)}. Leave it out.")
    for first, second in RIVALS:
        if first in given and second in given:
            raise CrossheadError(f"Give {spelled(first)} or {spelled(second)}, not both.")
    for name, needed in (("vocabulary", "scratch"), ("valid_target_file", "valid")):
        if name in given and needed not in given:
            raise CrossheadError(f"{spelled(name)} goes with {spelled(needed)}. Give both.")
    if "valid" in given and "target_file" in given and "valid_target_file" not in given:
        raise CrossheadError("--valid needs its right outputs too. Give --valid-target-file.")
    if given.get("freeze") and "scratch" in given:
        raise CrossheadError("--scratch has no trained body to freeze. Leave out --freeze.")
    return Settings(**given)


def for_storing(given: Mapping[str, Any]) -> dict[str, Any]:
    """With full paths, so that a run can go on from another directory."""
    files = (name for name in FILES if name in given and os.path.exists(given[name]))
    return {**given, **{name: os.path.abspath(given[name]) for name in files}}


def for_showing(settings: Settings) -> dict[str, Any]:
    """Without the paths, since a model's folder may be shared."""
    given = vars(settings).items()
    return {name: value for name, value in given if value is not None and name not in FILES}


def resumed(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    before = vars(Settings(**stored))
    for name, value in for_storing(given).items():
        if name not in MAY_CHANGE and value != before[name]:
            was = f"without {spelled(name)}"
            if before[name] is not None:
                was = f"with {spelled(name)} {before[name]}"
            raise CrossheadError(
                f"The run began {was}, and goes on only as it began. Leave that setting out, or "
                "start afresh with --overwrite."
            )
    return {**stored, **given}
