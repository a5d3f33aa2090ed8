"""`crosshead.view`: run a model on a text, and keep what it attended to."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Unpack

import torch
from torch import nn

from ..declarations import ANY_TASK_OPTION, TaskOptions
from ..declarations.shared import DeviceOptions
from ..errors import CrossheadError
from ..options import File, documented, take_options, whole_number
from ..runtime.settings import evaluating
from ..tasks.loading import load
from ..tasks.task import Task
from .alignment import method_of
from .attribution import BUDGET
from .from_module import of_module
from .from_task import load_to_view, of_task
from .observation import observe_run
from .result import Some, View, listed
from .subject import MAX_TOKENS, Subject
from .switching import attentions_of, heads_that_are_off, is_hooked, silenced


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
    explain: bool | None = None,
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
    explain: False leaves out each layer's guess and a classifier's marked words, which take time.
    """
    chosen = listed("layers", layers), listed("heads", heads), 0 if explain is False else BUDGET
    most = None if max_tokens is None else whole_number("max_tokens", max_tokens, 1, MAX_TOKENS)
    own: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    where = take_options(DeviceOptions, own)
    if isinstance(model, Task | nn.Module) and (task or any(where.values())):
        raise CrossheadError("This model is loaded already. Leave out task, device and threads.")
    if isinstance(model, nn.Module):
        with torch.inference_mode(), evaluating(model):
            return observe(of_module(model, text, written, vocabulary, most, own), *chosen)
    if vocabulary is not None:
        raise CrossheadError("A checkpoint has its own tokenizer. Leave out vocabulary.")
    if not isinstance(model, Task):
        model = load_to_view(model, task, own, **where)
    with in_float32(model) as plain, plain.predicting():
        subject = of_task(plain, text, written, most, own, author=model)
        if plain is not model and is_hooked(model.model):
            subject.warnings.append('Your hooks did not run. Load with precision="float32".')
        return observe(subject, *chosen)


@contextmanager
def in_float32(task: Task[Any]) -> Iterator[Task[Any]]:
    """The task itself, or its checkpoint loaded again with the same heads switched off."""
    if task.precision == "float32":
        yield task
        return
    where: Any = {"device": task.device, "threads": task.threads}
    plain = load(task.checkpoint.folder, task.name, precision="float32", **where, **task.defaults)
    plain.checkpoint.name = task.checkpoint.name
    off = map(heads_that_are_off, attentions_of(task.model))
    pairs = zip(attentions_of(plain.model), off, strict=True)
    with silenced((attention, heads) for attention, heads in pairs if heads):
        yield plain


def observe(
    subject: Subject,
    layers: list[int] | None = None,
    heads: list[int] | None = None,
    reread_tokens: int = BUDGET,
) -> View:
    """A classifier reads `reread_tokens` to mark its words. With 0, nothing is explained."""
    each = [observe_run(subject, run, layers, heads, reread_tokens) for run in subject.runs]
    return View(subject, each, method_of(layers, heads))
