"""What the model's head made of the tokens, in the form in which the page shows it."""

from typing import Any

import torch
from torch import Tensor, nn

from ..nn import LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from .subject import Subject

CANDIDATES = 6
MOST_LABELS = 20

Prediction = dict[str, Any]
Inputs = dict[nn.Module, Tensor]  # the input of each of the head's layers


def prediction(subject: Subject, output: Any, given: Inputs) -> Prediction | None:
    model, names = subject.model, subject.names

    def name(token: int) -> str:
        return names.token(token).name

    if isinstance(model, SequenceClassifier):
        return classes(model, output[0].float(), given)
    if isinstance(model, SpanExtractor):
        start, end = (best(one[0], lambda row: name(subject.ids[row])) for one in output)
        return {"kind": "span", "start": start, "end": end}
    if isinstance(model, TokenClassifier):
        steps = [step(row, own, model.labels.__getitem__) for row, own in enumerate(output[0])]
        return {"kind": "tags", "steps": steps, "first": 0, "outputs": len(model.labels)}
    if not isinstance(model, LanguageModel):
        return None
    if subject.prompt:
        rows = enumerate(subject.written or [None], len(subject.prompt) - 1)
        steps = [step(row, output[0, row], name, token) for row, token in rows]
        return {"kind": "writing", "steps": steps, "first": 0, "outputs": output.shape[-1]}
    mask = names.tokenizer.special_id("mask") if names.tokenizer else None
    steps = [step(row, own, name) for row, own in enumerate(output[0])]
    first = subject.ids.index(mask) if mask in subject.ids else 0
    return {"kind": "filling", "steps": steps, "first": first, "outputs": output.shape[-1]}


def best(logits: Tensor, name: Any, chosen: int | None = None) -> list[dict[str, Any]]:
    """The likeliest few, and the one that was chosen even if it is not among them."""
    probs = logits.float().softmax(dim=-1)
    listed = probs.topk(min(CANDIDATES, len(probs))).indices.tolist()
    chosen = listed[0] if chosen is None else chosen
    return [
        {"name": name(one), "probability": probs[one].item(), "chosen": one == chosen}
        for one in dict.fromkeys([*listed, chosen])
    ]


def step(row: int, logits: Tensor, name: Any, chosen: int | None = None) -> dict[str, Any]:
    return {"row": row, "candidates": best(logits, name, chosen)}


def classes(model: SequenceClassifier, logits: Tensor, given: Inputs) -> Prediction:
    if model.problem == "regression":
        squash, probs = None, logits
    elif model.problem == "multi_label" or len(logits) == 1:
        squash, probs = "sigmoid", torch.sigmoid(logits)
    else:
        squash, probs = "softmax", logits.softmax(dim=-1)
    activation = getattr(model.pooler, "activation", None)
    labels = [
        {"name": model.labels[at], "logit": logits[at].item(), "probability": probs[at].item()}
        for at in logits.argsort(descending=True)[:MOST_LABELS].tolist()
    ]
    return {
        "kind": "classes",
        "pooling": model.pooling,
        "pooled": given[model.pooler][0].tolist(),
        "activation": activation,
        "hidden": given[model.output][0].tolist() if activation else None,
        "squash": squash,
        "outputs": len(logits),
        "labels": labels,
    }
