"""The subject of a view, from a loaded task and a text."""

import os
from typing import Any

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError, OptionError
from ..nn import EncoderDecoder, LanguageModel
from ..tasks.chat import Chat
from ..tasks.embed import Embedder
from ..tasks.extract import Extractor
from ..tasks.fill import MASK
from ..tasks.generate import Generator
from ..tasks.generation_task import GenerationTask
from ..tasks.loading import load, task_of
from ..tasks.notes import Notes
from ..tasks.task import Task
from ..tasks.translate import Translator
from ..text.messages import checked_messages
from ..text.tokenizer import parts_of
from .subject import CONTINUATION, MAX_TOKENS, Subject, check_length, search
from .tokens import Names

DEFAULT_MODEL = "google-bert/bert-base-uncased"
INSTRUCTION_TOKENS = 16  # kept free for one such as T5's, or for a decoder to write in


def load_in_float32(
    model: str | os.PathLike[str] | None, task: str | None, options: dict[str, Any], **where: Any
) -> Task[Any]:
    """Load a model to view. A checkpoint that names no task is loaded to generate or embed."""
    task = task or (Translator.name if options.keys() & {"target", "source"} else None)
    if task is None:
        checkpoint = Checkpoint(model := model or DEFAULT_MODEL)
        fallback = Generator if checkpoint.head is LanguageModel else Embedder
        task = (task_of(checkpoint, options) or fallback).name
    return load(model, task, precision="float32", **where, **options)


def of_task(
    task: Task[Any],
    text: Any,
    written: str | None,
    most: int | None,
    options: dict[str, Any],
    longest: int = MAX_TOKENS,
) -> Subject:
    """Prepare a task's run, with at most `most` input tokens and `longest` generated ones."""
    tokenizer, notes = task.tokenizer, Notes()
    earlier = text if isinstance(text, list) and isinstance(task, Chat) else None
    parts = list(parts_of(checked_messages(earlier)[-1]["content"] if earlier else text))
    if not any(part.strip() for part in parts):
        raise CrossheadError("The text is empty, so there is no attention to show.")
    if mask := tokenizer.special_token("mask"):
        parts = [MASK.sub(lambda _: mask, part) for part in parts]
    pieces = [task.tokenize(part, notes) for part in parts]
    if most is not None:  # no more than there is room for
        instruction = INSTRUCTION_TOKENS if isinstance(task, GenerationTask) else 0
        room = min(task.max_tokens, MAX_TOKENS) - tokenizer.frame_size(len(parts)) - instruction
        most = max(min(most, room), 1)
    if most is not None and len(parts) == 1 and len(pieces[0].ids) > most:
        parts = [parts[0][: pieces[0].spans[most - 1][1]]]
        notes.cut(len(pieces[0].ids), most, "the text")
    limit = most + tokenizer.frame_size(2) if most and len(parts) == 2 else None
    tokens = tokenizer.encode(*parts, limit=limit)
    if tokens.truncated:
        notes.warn(f"Only {most} tokens of the pair were read.")
    check_length(len(tokens.ids), task.max_tokens)
    model = task.model
    if isinstance(model, EncoderDecoder):  # a body that only embeds
        model = model.encoder
    subject = Subject(model, task.checkpoint.name, Names(tokenizer), tokens.ids)
    subject.warnings = notes.fields()["warnings"]
    if isinstance(task, GenerationTask):
        if len(parts) == 2:
            raise OptionError("This model reads one text. Give what it should write as {written}.")
        given = [*earlier[:-1], {**earlier[-1], "content": parts[0]}] if earlier else parts[0]
        add_output(subject, task, given, written, options, longest)
        return subject
    if written is not None or "labels" in task.resolve(options):
        raise CrossheadError(
            f"The view of {task.name} takes a text or a pair, with no labels or written text."
        )
    subject.segments = tokens.segments if task.checkpoint.config.segments > 1 else None
    return subject


def add_output(
    subject: Subject,
    task: GenerationTask[Any],
    given: Any,
    written: str | None,
    options: dict[str, Any],
    longest: int,
) -> None:
    chosen, seq2seq = task.resolve(options), isinstance(task.model.body, EncoderDecoder)
    if isinstance(task, Translator):
        if options.get("split_sentences"):
            raise CrossheadError("A view reads its text in one piece. Give it one sentence.")
        chosen |= {"split_sentences": False, "check": False}
    if isinstance(task, Generator) and not chosen.keys() & {"top_k", "top_p", "seed", "beams"}:
        chosen.setdefault("temperature", 0)  # so that the same text gives the same page
    if not seq2seq and not isinstance(task, Extractor):
        chosen.setdefault("max_new_tokens", CONTINUATION)
    requests = next(task.planner(chosen)(given), [])
    if not requests:
        raise CrossheadError("The text has no words for the model to read.")
    if len(requests) > 1:
        check_length(task.max_tokens + 1, task.max_tokens)
    request = requests[0]
    subject.prefix = max(len(request.source) - len(subject.ids), 0)
    subject.ids, subject.prompt = list(request.source or request.prompt), list(request.prompt)
    check_length(len(subject.ids), task.max_tokens)
    if written is None:
        subject.written = search(task.model, task.runtime, request, subject, longest)
        return
    first, subject.given = request.options.forced_first_token, True
    subject.written = [] if first is None else [first]
    subject.written += task.tokenizer.target_ids(parts_of(written)[0])
    subject.written += request.options.end_tokens[:1] if seq2seq else ()
    check_length(len(subject.decoder_ids), task.max_tokens)
