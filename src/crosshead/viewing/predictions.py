"""What the model's head made of the tokens, in the form in which the page shows it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..declarations.answer import AnswerOptions
from ..nn import LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from ..options import options_of
from ..text.entities import marks_entities
from .lens import Lens, reading
from .subject import Run, Subject
from .tokens import Token

CANDIDATES = 6
MOST_LABELS = 20
LONGEST_SPAN = options_of(AnswerOptions)["max_answer_tokens"].default
UNMASKED_ROWS = 32  # that get a lens, in a text with no mask

Prediction = dict[str, Any]
Inputs = dict[nn.Module, Tensor]  # the input of each of the head's layers


def prediction(
    subject: Subject,
    run: Run,
    tokens: tuple[Sequence[Token], Sequence[Token]],
    output: Any,
    given: Inputs,
    lens: Lens,
) -> Prediction | None:
    """`tokens` are those that were read, and those that were written."""
    model, names, (read, written) = subject.model, subject.names, tokens

    def name(token: int, shown: Token | None = None) -> str:
        return (shown if shown and shown.id == token else names.token(token)).name

    if isinstance(model, SequenceClassifier):
        return classes(model, output[0].float(), given, lens)
    if isinstance(model, SpanExtractor):
        return span(subject, run, read, torch.stack(output, dim=-1)[0].float(), lens)
    if isinstance(model, TokenClassifier):
        steps = [Step(row, model.labels.__getitem__) for row in range(len(read))]
        found = stepwise("tags", steps, output[0], lens, steps)
        return found | {"entities": marks_entities(model.labels)}
    if not isinstance(model, LanguageModel):
        return None
    if run.prompt:
        rows = enumerate(written or [None], len(run.prompt) - 1)
        steps = [Step(row, partial(name, shown=one), one and one.id) for row, one in rows]
        return stepwise("writing", steps, output[0], lens, steps)
    mask = names.tokenizer.special_id("mask") if names.tokenizer else None
    steps = [Step(row, name) for row in range(len(read))]
    masks = [step for step in steps if run.ids[step.row] == mask]
    found = stepwise("filling", steps, output[0], lens, masks or steps[:UNMASKED_ROWS])
    return found | {"masks": [step.row for step in masks]}


class Step(NamedTuple):
    row: int
    name: Callable[[int], str]  # of each output
    chosen: int | None = None  # if not the likeliest


def stepwise(
    kind: str, steps: Sequence[Step], logits: Tensor, lens: Lens, watched: Sequence[Step]
) -> Prediction:
    """Each step's candidates, and for those that are `watched`, each layer's guess."""
    watched = watched[: lens.most_rows]
    layers: dict[int, list[Any]] = {step.row: [] for step in watched}
    for own in lens.logits(list(layers)):
        for (row, name, chosen), scores in zip(watched, own.softmax(dim=-1), strict=True):
            final = int(logits[row].argmax()) if chosen is None else chosen
            layers[row].append(reading(scores, final, name))
    shown = [
        {"row": row, "candidates": best(logits[row], name, chosen), "lens": layers.get(row)}
        for row, name, chosen in steps
    ]
    return {"kind": kind, "steps": shown, "outputs": logits.shape[-1]}


def span(
    subject: Subject, run: Run, read: Sequence[Token], logits: Tensor, lens: Lens
) -> Prediction:
    """`logits` are (tokens, 2). Each layer's guess is its likeliest passage of the context."""
    rows = torch.arange(len(read))
    context = [row for row, place in run.places.items() if place[0] == 1] or rows.tolist()
    allowed = torch.isin(rows, torch.tensor(context))
    lengths = rows[None] - rows[:, None]
    allowed = allowed[:, None] & allowed[None] & (lengths >= 0) & (lengths < LONGEST_SPAN)

    def spans(own: Tensor) -> Tensor:
        starts, ends = own.cpu().softmax(dim=0).unbind(-1)
        return (starts[:, None] * ends[None] * allowed).flatten()

    def name(index: int) -> str:
        first, last = divmod(index, len(read))
        return subject.spelled(run, read, range(first, last + 1))

    final = int(spans(logits).argmax())
    start, end = (best(one, lambda row: read[row].name) for one in logits.unbind(-1))
    layers = [reading(spans(own), final, name) for own in lens.logits()]
    return {"kind": "span", "start": start, "end": end, "lens": layers}


def best(logits: Tensor, name: Any, chosen: int | None = None) -> list[dict[str, Any]]:
    """The likeliest few, and the one that was chosen even if it is not among them."""
    probs = logits.float().softmax(dim=-1)
    listed = probs.topk(min(CANDIDATES, len(probs))).indices.tolist()
    chosen = listed[0] if chosen is None else chosen
    return [
        {"name": name(one), "probability": probs[one].item(), "chosen": one == chosen}
        for one in dict.fromkeys([*listed, chosen])
    ]


def squash_of(model: SequenceClassifier) -> str | None:
    if model.problem == "regression":
        return None
    return "sigmoid" if model.problem == "multi_label" or len(model.labels) == 1 else "softmax"


def label_scores(model: SequenceClassifier, logits: Tensor) -> Tensor:
    squash = squash_of(model)
    return logits.softmax(dim=-1) if squash == "softmax" else logits.sigmoid() if squash else logits


def classes(model: SequenceClassifier, logits: Tensor, given: Inputs, lens: Lens) -> Prediction:
    probs, final = label_scores(model, logits), int(logits.argmax())
    name = model.labels.__getitem__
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
        "squash": squash_of(model),
        "lens": [reading(label_scores(model, own), final, name) for own in lens.logits()],
        "outputs": len(logits),
        "labels": labels,
    }
