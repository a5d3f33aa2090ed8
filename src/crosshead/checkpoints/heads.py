"""A head as data: the arguments that build it, and how config.json describes its labels."""

from typing import Any

from torch import nn

from ..nn import LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from ..nn.heads import Head
from .family import Settings

MAX_LABELS = 1_000_000
HEAD_KINDS: dict[type[Head], str] = {
    SequenceClassifier: "sequence classification",
    TokenClassifier: "token classification",
    SpanExtractor: "answer span",
    LanguageModel: "vocabulary",
}
PROBLEM_TYPES = {"multi_label": "multi_label_classification", "regression": "regression"}


def options_of(head: Head) -> dict[str, Any]:
    """Read from the head as it now is, since its owner may have changed it."""

    def part(name: str, attribute: str) -> Any:
        return getattr(getattr(head, name, None), attribute, None)

    bias, transform = part("output", "bias") is not None, {}
    if activation := part("transform", "activation"):
        transform = {
            "transform": activation,
            "transform_bias": part("transform", "bias") is not None,
        }
    if isinstance(head, LanguageModel):
        stack: nn.Module = getattr(head.body, "decoder", head.body)
        tied = part("output", "weight") is stack.get_parameter("embeddings.tokens.weight")
        return {"tied": tied, "transform": None, "bias": bias} | transform
    options = {"dropout": part("dropout", "p") or 0.0} | transform
    if isinstance(head, SequenceClassifier):
        options |= {"pooling": head.pooling, "pooler": part("pooler", "activation"), "bias": bias}
    return options


def read_labels(head: type[Head], settings: Settings) -> dict[str, Any]:
    """The arguments of a head that config.json holds, whatever the family."""
    if head not in (SequenceClassifier, TokenClassifier):
        return {}
    named = settings.get("id2label")
    count = len(named) if named else settings.get("num_labels", 2)
    if count > MAX_LABELS:
        raise ValueError(f"there are more than {MAX_LABELS:,} labels")
    if named and set(named) != set(map(str, range(count))):
        raise ValueError(f"id2label must number its labels from 0 to {count - 1}")
    labels = {"labels": [named[str(index)] for index in range(count)] if named else count}
    problems = [
        ours for ours, name in PROBLEM_TYPES.items() if name == settings.get("problem_type")
    ]
    return labels | {"problem": problems[0]} if problems and head is SequenceClassifier else labels


def write_labels(head: nn.Module, settings: dict[str, Any]) -> None:
    for key in ("id2label", "label2id", "num_labels", "_num_labels", "problem_type"):
        settings.pop(key, None)  # these described the head that the body came with
    if isinstance(head, SequenceClassifier | TokenClassifier):
        settings["id2label"] = {str(index): label for index, label in enumerate(head.labels)}
        settings["label2id"] = {label: index for index, label in enumerate(head.labels)}
    if isinstance(head, SequenceClassifier) and head.problem in PROBLEM_TYPES:
        settings["problem_type"] = PROBLEM_TYPES[head.problem]
