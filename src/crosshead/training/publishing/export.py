"""The finished folder: the model, its scores on the validation examples, and its card."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.manifest import MANIFEST
from ...declarations import TASKS
from ...errors import CrossheadError, Message, logger
from ...evaluation import measures
from ...evaluation.examples import READERS, unlabelled
from ...evaluation.metrics import Report
from ...runtime.settings import Runtime
from ...tasks.loading import load
from ...text.json_file import json_bytes, read_json
from ..data.corpus import Split
from ..run.clock import seconds_since
from ..run.run_folder import CARD, CURVE, RECORD
from .card import model_card
from .curve import learning_curve
from .result import RECORD_FORMAT_VERSION, Training

TRIAL_EXAMPLES = 8  # that are timed, where a deadline may leave no room for all


def add_to_manifest(folder: Path, facts: Mapping[str, Any]) -> None:
    (folder / MANIFEST).write_bytes(json_bytes({**read_json(folder / MANIFEST), **facts}))


def predicted_scores(
    folder: Path,
    task: str,
    valid: Split,
    loss: float,
    runtime: Runtime,
    deadline: float,
    wanted_precision: float | None,
) -> Report:
    """Score the saved model on the validation examples, with the code that `evaluate` runs."""
    if task == "chat" or (READERS[task][0] is unlabelled and not valid.examples[0].expected):
        return {"perplexity": math.exp(min(loss, 700))}

    def score() -> Report:
        loaded = load(folder, task, device=runtime.device, threads=runtime.threads)
        examples = valid.examples
        if deadline < math.inf and TASKS[task].writes_text:
            began, trial = time.monotonic(), examples[:TRIAL_EXAMPLES]
            loaded([example.input for example in trial])
            each = seconds_since(began) / len(trial)
            examples = examples[: max(int((deadline - time.monotonic()) / each), len(trial))]
        run = measures.EvaluationRun(loaded, valid.table, examples, wanted_precision)
        scores = getattr(measures, task)(run)
        return {"examples": len(examples), **scores}

    return if_possible(score)


def if_possible(score: Callable[[], Report]) -> Report:
    """Return the scores, or warn and return none: a failed metric must not lose the model."""
    try:
        return score()
    except CrossheadError as error:
        logger.warning(Message("The model is saved without its scores. {}", error))
        return {}


def describe(folder: Path, training: Training) -> None:
    record = {"format_version": RECORD_FORMAT_VERSION, **asdict(training)}
    del record["folder"]
    across = "steps" if training.weights in ("best", "average") else "fits, in the order tried"
    (folder / RECORD).write_bytes(json_bytes(record))
    (folder / CURVE).write_bytes(learning_curve(training.history, across).encode())
    (folder / CARD).write_bytes(model_card(training, Checkpoint(folder)).encode())
