"""The model card: a README that says what was trained, on what, and how well it does."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...declarations import TASKS
from ..run.run_folder import CURVE
from .result import Training

WEIGHTS = {
    "best": "The weights are those that did best on validation.",
    "average": "The weights are the mean of the last checkpoints.",
    "head": "Only the head was trained.",
    "refitted_head": "Only the head was trained. Once scored, it was fitted to all examples again.",
}
MOST_LABELS = 200


def model_card(training: Training, architecture: str | None) -> str:
    """The card's Markdown. `architecture` is the model's class in transformers, if it has one."""
    task, scores = training.task, training.scores
    elsewhere = f"It also opens in transformers, as `{architecture}`."
    about: dict[str, object] = {"tags": ["crosshead"], "pipeline_tag": TASKS[task].hub_name}
    if "/" in training.start:
        about["base_model"] = training.start.partition("@")[0]
    if architecture is None:
        del about["pipeline_tag"]
        elsewhere = (
            "transformers has no class with this head: its pipelines would put a random one in its "
            "place. `AutoModel` opens the body, and the head's weights are in `head.safetensors`."
        )
    parts = [
        "\n".join(["---", *(f"{key}: {json.dumps(one)}" for key, one in about.items()), "---"]),
        f"# A model trained to {task}",
        f"Trained with Crosshead in {training.seconds:,.1f} seconds, starting from: "
        f"{plain(training.start)}. {WEIGHTS[training.weights]}",
        f"```sh\ncrosshead {task} --model THIS_FOLDER --input FILE\n```",
        elsewhere,
        "## Scores on the validation examples",
        "They also guided the training, so expect a little less on new text.",
        facts(scores),
        f"![The loss during training]({CURVE})",
    ]
    if by_label := scores.get("by_label"):
        rows = [(label, *own.values()) for label, own in by_label.items()][:MOST_LABELS]
        parts.append(table(("label", "precision", "recall", "F1", "support"), rows))
    parts += ["## Data", facts(training.data), "## Settings", facts(training.settings)]
    return "\n\n".join(parts) + "\n"


def facts(named: Mapping[str, Any]) -> str:
    rows = [
        (name.replace("_", " "), value)
        for name, value in named.items()
        if value not in (None, []) and name not in ("by_label", "confusions")
    ]
    return table(("name", "value"), rows)


def table(header: tuple[str, ...], rows: Iterable[Iterable[Any]]) -> str:
    lines = [header, ["---"] * len(header), *(map(plain, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plain(value: Any) -> str:
    """A value as text, escaped so that Markdown sees no markup, link or end of a cell in it."""
    if isinstance(value, float):
        return f"{value:.4g}"
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return re.sub(r"[][\\`*_<>|&~$!@]|:(?=/)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))
