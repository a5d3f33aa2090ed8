"""The model card: a README that says what was trained, on what, and how well it does."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .result import Training

CURVE = "learning-curve.svg"
PIPELINES = {
    "classify": "text-classification",
    "tag": "token-classification",
    "answer": "question-answering",
    "fill": "fill-mask",
    "generate": "text-generation",
    "translate": "translation",
    "summarize": "summarization",
}
MOST_LABELS = 200


def model_card(training: Training, architecture: str | None) -> str:
    """`architecture` is the transformers class that has exactly this model, if one has."""
    task, scores = training.task, training.scores
    elsewhere = f"It also opens in transformers, as `{architecture}`."
    if architecture is None:
        elsewhere = (
            "transformers has no class with this head. `AutoModel` opens the body alone, and the "
            "head's weights are in `head.safetensors`."
        )
    parts = [
        f"---\npipeline_tag: {PIPELINES[task]}\ntags: [crosshead]\n---",
        f"# A model trained to {task}",
        f"Trained with Crosshead from {plain(training.start)}, in {training.seconds:,.0f} seconds. "
        f"The weights are {training.weights}.",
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
    """As text that no Markdown reader takes for markup, a link or the end of a cell."""
    if isinstance(value, float):
        return f"{value:.4g}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return re.sub(r"[][\\`*_<>|&~$!@]|:(?=/)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))
