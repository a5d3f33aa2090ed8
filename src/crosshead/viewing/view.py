"""`crosshead.view`: run a model on a text, and keep what it attended to."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Unpack

import numpy
import torch
from torch import Tensor, nn

from ..declarations import ANY_TASK_OPTION, TaskOptions
from ..declarations.shared import DeviceOptions
from ..errors import CrossheadError
from ..nn import Decoder, SequenceClassifier
from ..options import File, documented, take_options, whole_number
from ..runtime.int8_primitives import Quantised
from ..runtime.settings import evaluating
from ..tasks.task import Task
from .from_module import of_module
from .from_task import load_in_float32, of_task
from .predictions import prediction
from .result import Some, View, listed, require_among
from .structure import first, stacks
from .subject import MAX_TOKENS, Subject, device_of
from .switching import attentions_of, heads_that_are_off, is_hooked, silenced
from .watching import hooking, watching


class ViewOptions(DeviceOptions, TaskOptions): ...


@documented(DeviceOptions, ANY_TASK_OPTION, more=True)
def view(
    model: File | Task[Any] | nn.Module | None,
    text: Any,
    *,
    written: Any = None,
    vocabulary: Any = None,
    layers: Some = None,
    heads: Some = None,
    max_tokens: int | None = None,
    task: str | None = None,
    **options: Unpack[ViewOptions],
) -> View:
    """Run a model on a text, and return a `View` of what it attended to.

    model: A folder, a hub name, a loaded task, or a module built from `crosshead.nn`.
    text: A text or a tuple of two. A module also takes ids, or a list of tokens.
    written: An output to follow in place of the model's own.
    vocabulary: For a module: a tokenizer, a list of tokens, or a dictionary of their ids.
    layers, heads: Keep only these, counted from 0.
    max_tokens: Read only this much of the text.
    task: If the checkpoint can do several, such as "summarize".
    """
    chosen = listed("layers", layers), listed("heads", heads)
    most = None if max_tokens is None else whole_number("max_tokens", max_tokens, 1, MAX_TOKENS)
    own: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    where = take_options(DeviceOptions, own)
    if isinstance(model, Task | nn.Module) and (task or any(where.values())):
        raise CrossheadError("This model is loaded already. Leave out task, device and threads.")
    if isinstance(model, nn.Module):
        with torch.inference_mode(), evaluating(model):
            return observe(of_module(model, text, written, vocabulary, most, own), text, *chosen)
    if vocabulary is not None:
        raise CrossheadError("A checkpoint has its own tokenizer. Leave out vocabulary.")
    if not isinstance(model, Task):
        model = load_in_float32(model, task, own, **where)
    with in_float32(model) as plain, plain.predicting():
        subject = of_task(plain, text, written, most, own)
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
    plain = load_in_float32(task.checkpoint.folder, task.name, task.defaults, **where)
    plain.checkpoint.name = task.checkpoint.name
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
    found = {one.layer for one in attentions}, {head for one in attentions for head in one.heads}
    if not (found[0] >= set(layers or ()) and found[1] >= set(heads or ()) and attentions):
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
