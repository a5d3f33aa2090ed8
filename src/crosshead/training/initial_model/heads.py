"""The model that a run starts from: a body, and the head for the job."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.families import family_of
from ...checkpoints.sentence_modules import listed_modules
from ...errors import CrossheadError
from ...nn import LanguageModel, SequenceClassifier, SpanExtractor
from ...nn.heads import Head
from ...nn.stacks import Body
from ..objectives import Objective


def pools_by_mean(checkpoint: Checkpoint) -> bool:
    """Whether the checkpoint, or the sentence-transformers model behind it, uses mean pooling."""
    manifest = checkpoint.manifest
    if manifest.get("body_pools_by_mean") or manifest.get("options", {}).get("pooling") == "mean":
        return True
    with checkpoint.named_errors():
        declares = any(kind == "Pooling" for kind, _ in listed_modules(checkpoint.sentence_folder))
    return declares and checkpoint.sentence_modules().pooling == ["mean"]


def trained_head(checkpoint: Checkpoint, objective: Objective) -> Head | None:
    """The checkpoint under its own head, if that was trained for this very job."""
    if objective.head is Head:  # the body is all there is
        return objective.load(checkpoint)
    if objective.head in (LanguageModel, SpanExtractor):
        try:
            checkpoint.require(objective.head)
        except CrossheadError:
            return None
        return checkpoint.model(objective.head)
    wanted = objective.head_options()
    if checkpoint.head is not objective.head or wanted.get("problem") == "regression":
        return None
    if sorted(checkpoint.settings.get("id2label", {}).values()) != sorted(wanted["labels"]):
        return None
    model: Any = checkpoint.model(objective.head)
    if getattr(model, "problem", None) != wanted.get("problem"):
        return None
    order = [model.labels.index(label) for label in wanted["labels"]]
    for tensor in model.output.parameters():
        tensor.data = tensor.data[order]
    model.labels = tuple(wanted["labels"])
    return model


def new_head(body: Body, objective: Objective, mean: bool) -> Head:
    """Put a new head on the body, shaped as in transformers unless it pools by mean."""
    if objective.head is Head:
        return Head(body)
    written: Mapping[str, Any] = body.config.origin["config.json"]
    family = family_of(written)
    layout = family.heads.get(objective.head)
    options = layout.options(family.complete(written)) if layout else {}
    if mean and objective.head is SequenceClassifier:
        options = {"pooling": "mean"}
    model: Any = objective.head(body, **options | objective.head_options())
    transform = None if objective.head is LanguageModel else model.transform
    for layer in (model.output, transform):
        if getattr(layer, "bias", None) is not None:
            nn.init.zeros_(layer.bias)  # type: ignore[union-attr]
    return model
