"""`crosshead.view`: run a model on a text, and keep what it attended to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy
import torch
from torch import Tensor, nn

from ..errors import CrossheadError
from ..nn import Decoder, SequenceClassifier
from ..runtime.int8_primitives import Quantised
from ..runtime.settings import evaluating
from ..tasks.options import whole_number
from ..tasks.task import Task
from .from_module import of_module
from .from_task import load_in_float32, of_task
from .predictions import prediction
from .result import Some, View, listed, require_among
from .structure import first, stacks
from .subject import MAX_TOKENS, Subject, device_of
from .switching import attentions_of, heads_that_are_off, is_hooked, silenced
from .watching import hooking, watching


def view(
    model: str | os.PathLike[str] | Task[Any] | nn.Module | None,
    text: Any,
    *,
    written: Any = None,
    vocabulary: Any = None,
    layers: Some = None,
    heads: Some = None,
    max_tokens: int | None = None,
    task: str | None = None,
    device: str | torch.device | None = None,
    threads: int | None = None,
    **options: Any,
) -> View:
    """Watch a model read `text` and, if it can, write.

    `model` is a folder, a hub name, a loaded task, or a module built from `crosshead.nn`. A module
    takes ids, or tokens from a `vocabulary`. `written` is an output to follow in place of the
    model's own. Other `options` are the task's.
    """
    chosen = listed("layers", layers), listed("heads", heads)
    most = None if max_tokens is None else whole_number("max_tokens", max_tokens, 1, MAX_TOKENS)
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(model, Task | nn.Module) and (task, device, threads) != (None, None, None):
        raise CrossheadError("This model is loaded already. Leave out task, device and threads.")
    if isinstance(model, nn.Module):
        with torch.inference_mode(), evaluating(model):
            return observe(
                of_module(model, text, written, vocabulary, most, options), text, *chosen
            )
    if vocabulary is not None:
        raise CrossheadError("A checkpoint has its own tokenizer. Leave out vocabulary.")
    if not isinstance(model, Task):
        model = load_in_float32(model, task, options, device=device, threads=threads)
    with in_float32(model) as plain, plain._predicting():
        subject = of_task(plain, text, written, most, options)
        if plain is not model and is_hooked(model.model):
            subject.warnings.append('Your hooks did not run. Load with precision="float32".')
        return observe(subject, text, *chosen)


@contextmanager
def in_float32(task: Task[Any]) -> Iterator[Task[Any]]:
    """The task itself, or its checkpoint loaded again with the same heads switched off."""
    if task.precision == "float32":
        yield task
        return
    where = {"device": task.device, "threads": task.threads}
    plain = load_in_float32(task._checkpoint.folder, task.name, dict(task._defaults), **where)
    plain._checkpoint.name = task._checkpoint.name
    off = map(heads_that_are_off, attentions_of(task.model))
    pairs = zip(attentions_of(plain.model), off, strict=True)
    with silenced((attention, heads) for attention, heads in pairs if heads):
        yield plain


def observe(
    subject: Subject, text: Any, layers: list[int] | None = None, heads: list[int] | None = None
) -> View:
    model, decoder_ids = subject.model, subject.decoder_ids or subject.ids
    given: dict[nn.Module, Tensor] = {}

    def keep_input(module: nn.Module, arguments: Any, named: Any, result: Any) -> None:
        given[module] = arguments[0]

    decoder = first(model, Decoder)
    with watching(model, layers, heads) as attentions, hooking() as add:
        for part in (model.pooler, model.output) if isinstance(model, SequenceClassifier) else ():
            add(part, keep_input)
        if decoder:  # under some heads it reads the input itself, one token behind
            add(decoder.embeddings, keep_input)
        output = run(subject)
    if decoder and decoder.embeddings in given:
        decoder_ids = given[decoder.embeddings][0].tolist()

    if not attentions and layers is None and heads is None:
        raise CrossheadError(
            "The model ran no crosshead.nn.MultiHeadAttention, so none can be shown."
        )
    if not attentions:
        with watching(model, None, None) as attentions:  # to say what there is
            run(subject)
    require_among("layer", layers or (), sorted({one.layer for one in attentions}))
    require_among("head", heads or (), sorted({head for one in attentions for head in one.heads}))
    if not all(numpy.isfinite(one.weights).all() for one in attentions):
        raise CrossheadError("The model's attention is not finite. Download or train it again.")
    texts = [text] if isinstance(text, str) else text if isinstance(text, tuple) else []
    facts = {
        "text": " ‖ ".join(map(str, texts))[:2000],
        "given": subject.given,
        "stacks": stacks(model, attentions),
        "int8": any(isinstance(one, Quantised) for one in model.modules()),
    }
    return View(subject, decoder_ids, attentions, prediction(subject, output, given), facts)


def run(subject: Subject) -> Any:
    model = subject.model

    def row(ids: list[int]) -> Tensor:
        return torch.tensor([ids], device=device_of(model))

    if isinstance(getattr(model, "body", None), Decoder) and subject.prompt:
        return model(row(subject.decoder_ids))
    if subject.decoder_ids:
        return model(row(subject.ids), row(subject.decoder_ids))
    if subject.segments:
        return model(row(subject.ids), None, row(subject.segments))
    return model(row(subject.ids))
