"""The model card: a README that says what was trained, on what, and how well it does."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...checkpoints.checkpoint import Checkpoint
from ...declarations import TASKS
from ..run.run_folder import CURVE
from .result import Training
from .usage import usage

WEIGHTS = {
    "best": "The weights are those that did best on validation.",
    "average": "The weights are the mean of the last checkpoints.",
    "head": "Only the head was trained.",
    "refitted_head": "Only the head was trained. Once scored, it was fitted to all examples again.",
    "tuned": "The body's last layers were tuned in each fold and averaged, under a new head.",
}
MOST_LABELS = 200


def model_card(training: Training, checkpoint: Checkpoint) -> str:
    """The Markdown of the card for the checkpoint that `training` made."""
    task, scores = training.task, training.scores
    library, lines = usage(checkpoint, task)
    elsewhere = f"In {library}, these lines give the same predictions."
    about: dict[str, object] = {"tags": ["crosshead"], "pipeline_tag": TASKS[task].hub_name}
    if "/" in training.start:
        about["base_model"] = training.start.partition("@")[0]
    if "head_file" in checkpoint.manifest:
        about["pipeline_tag"] = None
        elsewhere += " Use no `pipeline` of transformers: it would put a random head on this model."
    if library.startswith("sentence-transformers"):
        elsewhere += " A warning that `pooler` is missing does no harm: that part is not used."
    about = {key: value for key, value in about.items() if value}
    folds = training.settings.get("folds")
    parts = [
        "\n".join(["---", *(f"{key}: {json.dumps(one)}" for key, one in about.items()), "---"]),
        f"# A model trained to {task}",
        f"Trained with Crosshead in {training.seconds:,.1f} seconds, starting from: "
        f"{plain(training.start)}. {WEIGHTS[training.weights]}",
        f"```sh\ncrosshead {task} --model THIS_FOLDER --input FILE\n```",
        elsewhere,
        f"```python\n{lines}\n```",
        f"## Scores by {folds}-fold cross-validation"
        if folds
        else "## Scores on the validation examples",
        "They also guided the training, so expect a little less on new text.",
        facts(scores),
        f"![The loss during training]({CURVE})",
    ]
    if thresholds := scores.get("thresholds"):
        parts.append(table(("precision", "min score", "coverage"), map(dict.values, thresholds)))
    if by_label := scores.get("by_label"):
        rows = [(label, *own.values()) for label, own in by_label.items()][:MOST_LABELS]
        parts.append(table(("label", "precision", "recall", "F1", "support"), rows))
    data = training.data | ({"validation_examples": "the same, each in its turn"} if folds else {})
    parts += ["## Data", facts(data), "## Settings", facts(training.settings)]
    return "\n\n".join(parts) + "\n"


def facts(named: Mapping[str, Any]) -> str:
    rows = [
        (name.replace("_", " "), value)
        for name, value in named.items()
        if value not in (None, []) and name not in ("by_label", "confusions", "thresholds")
    ]
    return table(("name", "value"), rows)


def table(header: tuple[str, ...], rows: Iterable[Iterable[Any]]) -> str:
    lines = [header, ["---"] * len(header), *(map(plain, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plain(value: Any) -> str:
    """A value as text, escaped so that Markdown sees no markup, link or end of a cell in it."""
    if isinstance(value, list | tuple):
        return ", ".join(map(plain, value))
    text = f"{value:.4g}" if isinstance(value, float) else "none" if value is None else str(value)
    return re.sub(r"[][\\`*_<>|&~$!@]|:(?=/)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))
