"""Chooses how to train, from the settings and from how many examples there are."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.defaults import first_available
from ...declarations.training import StepSettings
from ...errors import Message, OptionError, OptionName, logger
from ...options import options_of
from ..data.corpus import Split, texts_of
from ..initial_model.heads import pools_by_mean
from ..objectives import Objective
from ..objectives.classify import Classifying

STEP_SETTINGS = tuple(options_of(StepSettings))
FEW_EXAMPLES = 20  # of the middle class, with which a full fine-tune does more harm than good
# With few examples the body matters most. This one scores a point more, and is half as fast.
DEEPER_MODEL = "sentence-transformers/all-MiniLM-L12-v2"
TUNED_CHARACTERS = 150_000  # of labelled text; more is worth a full fine-tune
# Cross-validation fits the head some twenty times. Past both, a tenth of the rows can be spared.
VALIDATED_ROWS, VALIDATED_SCORES = 5000, 200_000  # the second: rows times classes


@dataclass(frozen=True)
class Way:
    freeze: bool
    cross_validates: bool = False
    may_tune: bool = False  # the body's last layers, if cross-validation finds that it helps
    default_model: str | None = None  # in place of the task's


def has_few_examples(objective: Objective) -> bool:
    if not isinstance(objective, Classifying) or objective.problem != "one_label":
        return False
    counts = objective.counts  # a large file may have a long tail of small classes
    return bool(counts.median() <= FEW_EXAMPLES and counts.sum() <= VALIDATED_ROWS)


def way_for(objective: Objective, examples: Split, device: torch.device) -> Way:
    settings: Mapping[str, Any] = objective.settings
    if not isinstance(objective, Classifying):
        return Way(bool(settings["freeze"]))
    stepping = [name for name in ("scratch", *STEP_SETTINGS) if settings[name] is not None]
    stepping += ["lora"] * bool(settings["lora"])
    apart = [name for name in ("valid", "valid_fraction") if settings[name]]
    if settings["unlabelled"]:
        check_for_unlabelled(objective, stepping + apart)
    size = sum(len(text) for one in examples.examples for text in texts_of(one))
    freeze, is_short = settings["freeze"], size <= TUNED_CHARACTERS
    if freeze is None and not stepping:
        freeze = settings["unlabelled"] or (device.type == "cpu" and not settings["minutes"])
        if not freeze and not apart and is_short and suits_tuning(objective):
            logger.info(Message("Too few rows for a full fine-tune. {freeze:False} forces one."))
            freeze = True
    rows = len(examples.examples)
    is_small = rows <= VALIDATED_ROWS or rows * len(objective.labels) <= VALIDATED_SCORES
    cross_validates = bool(freeze and not apart and (is_small or settings["unlabelled"]))
    may_tune = cross_validates and is_short and settings["freeze"] is None
    default = None
    if may_tune and has_few_examples(objective) and not settings["model"]:
        default = first_available([DEEPER_MODEL, objective.default_model])
    return Way(bool(freeze), cross_validates, may_tune, default)


def suits_tuning(objective: Classifying) -> bool:
    """Few examples do best on a sentence embedder that is tuned lightly. Others need all steps."""
    model = objective.settings["model"]
    return has_few_examples(objective) and (not model or pools_by_mean(Checkpoint(model)))


def check_for_unlabelled(objective: Classifying, others: list[str]) -> None:
    if objective.problem != "one_label":
        raise OptionError("{unlabelled} is for a classifier that gives one label. Leave it out.")
    if others or objective.settings["freeze"] is False:
        raise OptionError(
            "With {unlabelled}, cross-validation chooses how to train. Leave out {}.",
            OptionName(others[0]) if others else OptionName("freeze", False),
        )


def stored_way(run: Mapping[str, Any]) -> Way:
    """The way of a run that is being resumed."""
    return Way(**run["way"]) if "way" in run else Way(run["settings"]["freeze"])
