"""The subject of a view, from a loaded task and a text."""

import os
from typing import Any

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError, OptionError
from ..nn import EncoderDecoder, LanguageModel
from ..tasks.answer import Answerer
from ..tasks.chat import Chat
from ..tasks.embed import Embedder
from ..tasks.fill import MASK
from ..tasks.generate import Generator
from ..tasks.generation_task import GenerationTask
from ..tasks.loading import load, task_of
from ..tasks.notes import Notes
from ..tasks.tag import Tagger
from ..tasks.task import Task
from ..tasks.translate import Translator
from ..text.messages import checked_messages
from ..text.tokenizer import parts_of, shares
from .outputs import add_output, add_translation
from .subject import MAX_TOKENS, Run, Subject, check_length
from .tokens import Names

DEFAULT_MODEL = "google-bert/bert-base-uncased"
INSTRUCTION_TOKENS = 16  # kept free for one such as T5's, or for a decoder to write in


def load_to_view(
    model: str | os.PathLike[str] | None, task: str | None, options: dict[str, Any], **where: Any
) -> Task[Any]:
    """Load a model to view. A checkpoint that names no task is loaded to generate or embed.

    A translator is loaded as `translate` would load it, so that the view shows the same words.
    """
    task = task or (Translator.name if options.keys() & {"target", "source"} else None)
    if task is None:
        checkpoint = Checkpoint(model := model or DEFAULT_MODEL)
        fallback = Generator if checkpoint.head is LanguageModel else Embedder
        task = (task_of(checkpoint, options) or fallback).name
    precision = "auto" if task == Translator.name else "float32"
    return load(model, task, precision=precision, **where, **options)


def of_task(
    task: Task[Any],
    text: Any,
    written: str | None,
    most: int | None,
    options: dict[str, Any],
    longest: int = MAX_TOKENS,
    author: Task[Any] | None = None,
) -> Subject:
    """Prepare a task's run, with at most `most` input tokens and `longest` generated ones.

    `author` is the same task in another precision, if that one's results are to be shown.
    """
    tokenizer, notes, author = task.tokenizer, Notes(), author or task
    earlier = text if isinstance(text, list) and isinstance(task, Chat) else None
    parts = list(parts_of(checked_messages(earlier)[-1]["content"] if earlier else text))
    if not any(part.strip() for part in parts):
        raise CrossheadError("The text is empty, so there is no attention to show.")
    if not isinstance(task, GenerationTask) and (mask := tokenizer.special_token("mask")):
        parts = [MASK.sub(lambda _: mask, part) for part in parts]
    parts = beginnings(task, parts, most, notes)
    pieces = [task.tokenize(part, notes) for part in parts]
    tokens = tokenizer.frame(*(one.ids for one in pieces))
    check_length(len(tokens.ids), task.max_tokens)
    # A body with no head only embeds.
    model = task.model.encoder if isinstance(task.model, EncoderDecoder) else task.model
    subject = Subject(model, task.checkpoint.name, Names(tokenizer), texts=parts)
    subject.warnings, subject.given = notes.fields()["warnings"], written is not None
    if isinstance(task, GenerationTask):
        if len(parts) == 2:
            raise OptionError("This model reads one text. Give what it should write as {written}.")
        written = None if written is None else parts_of(written)[0]
        if isinstance(author, Translator):
            add_translation(subject, author, written, options, longest)
        else:
            given = [*earlier[:-1], {**earlier[-1], "content": parts[0]}] if earlier else parts[0]
            add_output(subject, task, given, written, options, longest)
        return subject
    if written is not None or "labels" in task.resolve(options):
        raise CrossheadError(
            f"The view of {task.name} takes a text or a pair, with no labels or written text."
        )
    run = Run(tokens.ids, tokens.segments if task.checkpoint.config.segments > 1 else None)
    # With each text's number in place of its ids, the frame shows where the text's tokens are.
    owners = tokenizer.frame(*([-1 - at] * len(one.ids) for at, one in enumerate(pieces))).ids
    spans = [(part, *span) for part, one in enumerate(pieces) for span in one.spans]
    rows = (row for row, owner in enumerate(owners) if owner < 0)
    run.places = dict(zip(rows, spans, strict=True))
    subject.runs = [run]
    if isinstance(task, Answerer) and len(parts) == 1:
        subject.warnings.append("This model answers questions. Give a question and its context.")
    elif isinstance(task, Answerer) or (isinstance(task, Tagger) and len(parts) == 1):
        own = {"redact": False} if isinstance(task, Tagger) else {}
        subject.result = author(tuple(parts) if parts[1:] else parts[0], **options | own)
        subject.warnings = list(dict.fromkeys([*subject.warnings, *subject.result.warnings]))
    return subject


def beginnings(task: Task[Any], parts: list[str], most: int | None, notes: Notes) -> list[str]:
    """The text or the pair, up to `most` tokens and no more than there is room for."""
    if most is None:
        return parts
    instruction = INSTRUCTION_TOKENS if isinstance(task, GenerationTask) else 0
    room = min(task.max_tokens, MAX_TOKENS) - task.tokenizer.frame_size(len(parts)) - instruction
    most, spans = max(min(most, room), 1), [task.tokenize(part).spans for part in parts]
    if sum(map(len, spans)) <= most:
        return parts
    notes.warn(
        f"This view shows only the first {most} tokens of the {'pair' if parts[1:] else 'text'}."
    )
    counts = shares([len(own) for own in spans], most)
    # Up to where the next token begins, since several may be bytes of one character.
    ends = (
        None if count == len(own) else count and min(own[count - 1][1], own[count][0])
        for own, count in zip(spans, counts, strict=True)
    )
    return [part[:end] for part, end in zip(parts, ends, strict=True)]
