"""What is to be watched: a model, the tokens that it reads, and those that it writes."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError
from ..nn import Embeddings, Encoder, EncoderDecoder, LanguageModel
from ..runtime.decoding import generate
from ..runtime.settings import Runtime
from ..search import Options, Request
from ..tasks.embed import Embedder
from ..tasks.fill import MASK
from ..tasks.generate import Generator
from ..tasks.loading import load, task_of
from ..tasks.notes import Notes
from ..tasks.options import whole_number
from ..tasks.task import Task
from ..tasks.translate import Translator
from ..tasks.writer import Writer
from ..text.tokenizer import Tokenizer, parts_of
from .tokens import Names

DEFAULT_MODEL = "google-bert/bert-base-uncased"
MAX_TOKENS = 512  # read, and written
CONTINUATION = 16  # tokens that a decoder-only model adds, unless it is told


@dataclass
class Subject:
    model: nn.Module
    title: str
    names: Names
    ids: list[int]
    segments: list[int] | None = None
    prompt: list[int] = field(default_factory=list)  # what a decoder reads before it writes
    written: list[int] = field(default_factory=list)
    prefix: int = 0  # tokens of an instruction, before the user's own text
    warnings: list[str] = field(default_factory=list)

    @property
    def decoder_ids(self) -> list[int]:
        """A decoder reads what it wrote, one token behind."""
        return self.prompt + self.written[:-1] if self.prompt else self.written


def writes(model: nn.Module) -> bool:
    return isinstance(model, LanguageModel) and not isinstance(model.body, Encoder)


def load_in_float32(
    model: str | os.PathLike[str] | None, task: str | None, options: dict[str, Any], **where: Any
) -> Task[Any]:
    """A checkpoint that names no task can still be watched."""
    task = task or ("translate" if options.keys() & {"target", "source"} else None)
    if task is None:
        checkpoint = Checkpoint(model := model or DEFAULT_MODEL)
        try:
            task = task_of(checkpoint, options).name
        except CrossheadError:
            task = (Generator if checkpoint.head is LanguageModel else Embedder).name
    return load(model, task, precision="float32", **where, **options)


def of_task(
    task: Task[Any], text: Any, written: str | None, most: int | None, options: dict[str, Any]
) -> Subject:
    """With the prompt and the search that the task itself would use."""
    tokenizer, notes = task.tokenizer, Notes()
    parts = list(parts_of(text))
    if not any(part.strip() for part in parts):
        raise CrossheadError("The text is empty, so there is no attention to show.")
    if mask := tokenizer.special_token("mask"):
        parts = [MASK.sub(lambda _: mask, part) for part in parts]
    pieces = [task._split(part, notes) for part in parts]
    if most is not None and len(parts) == 1 and len(pieces[0].ids) > most:
        parts = [parts[0][: pieces[0].spans[most - 1][1]]]
        notes.cut(len(pieces[0].ids), most, "the text")
    limit = most + tokenizer.frame_size(2) if most and len(parts) == 2 else None
    tokens = tokenizer.encode(*parts, limit=limit)
    if tokens.truncated:
        notes.warn(f"Only {most} tokens of the pair were read.")
    check_length(len(tokens.ids), task._limit)
    model = task.model
    if isinstance(model, EncoderDecoder):  # a body that only embeds
        model = model.encoder
    subject = Subject(model, task._checkpoint.name, Names(tokenizer), tokens.ids)
    subject.warnings = notes.fields()["warnings"]
    if isinstance(task, Writer):
        write(subject, task, parts, written, options)
        return subject
    task._chosen(options)
    if written is not None or "labels" in options | dict(task._defaults):
        raise CrossheadError(
            f"The view of {task.name} takes a text or a pair, with no labels or written text."
        )
    subject.segments = tokens.segments if task._checkpoint.config.segments > 1 else None
    return subject


def write(
    subject: Subject, task: Writer, parts: list[str], written: str | None, options: dict[str, Any]
) -> None:
    if len(parts) == 2:
        raise CrossheadError("This model reads one text. Give what it should write as written=.")
    chosen, two_sided = task._chosen(options), isinstance(task.model.body, EncoderDecoder)
    if isinstance(task, Translator):
        chosen["split_sentences"] = False
    if isinstance(task, Generator) and not chosen.keys() & {"top_k", "top_p", "seed", "beams"}:
        chosen.setdefault("temperature", 0)  # so that the same text gives the same page
    if not two_sided:
        chosen.setdefault("max_new_tokens", CONTINUATION)
    requests = next(task._planner(**chosen)(parts[0]), [])
    if not requests:
        raise CrossheadError("The text has no words for the model to read.")
    if len(requests) > 1:
        check_length(task._limit + 1, task._limit)
    request = requests[0]
    subject.prefix = max(len(request.source) - len(subject.ids), 0)
    subject.ids, subject.prompt = list(request.source or request.prompt), list(request.prompt)
    check_length(len(subject.ids), task._limit)
    if written is None:
        subject.written = search(task.model, task._runtime, request, subject)
        return
    first = request.options.forced_first_token
    subject.written = [] if first is None else [first]
    subject.written += task.tokenizer.target_ids(parts_of(written)[0])
    subject.written += request.options.end_tokens[:1] if two_sided else ()
    check_length(len(subject.decoder_ids), task._limit)


def of_module(
    model: nn.Module, text: Any, written: Any, vocabulary: Any, most: int | None, options: Any
) -> Subject:
    if unknown := options.keys() - {"max_new_tokens"}:
        raise CrossheadError(f"{min(unknown)} is an option of a loaded task, and not of a module.")
    names, segments = Names(vocabulary), None
    tokenizer: Tokenizer | None = names.tokenizer
    if tokenizer and isinstance(text, str | tuple):
        tokens = tokenizer.encode(*parts_of(text))
        ids, segments = tokens.ids[:most], tokens.segments[:most] if any(tokens.segments) else None
    else:
        ids = names.ids(text)[:most]
    if not ids:
        raise CrossheadError("There are no tokens, so there is no attention to show.")
    subject = Subject(model, type(model).__name__, names, ids, segments)
    if tokenizer and isinstance(written, str):
        subject.written = tokenizer.target_ids(written)
    elif written is not None:
        subject.written = names.ids(written)
    configs = [one.config for one in model.modules() if isinstance(one, Embeddings)]
    if isinstance(model, LanguageModel) and writes(model):
        two_sided = isinstance(model.body, EncoderDecoder)
        subject.prompt = [configs[-1].start_token] if two_sided else ids
    elif isinstance(model, EncoderDecoder) and not subject.written:
        raise CrossheadError(
            "An EncoderDecoder has no head. Give its decoder's tokens as written=."
        )
    for own, config in zip(
        (ids, subject.prompt + subject.written), configs[:1] + configs[-1:], strict=False
    ):
        if not all(0 <= one < config.vocab_size for one in own):
            raise CrossheadError(f"The model's ids go from 0 to {config.vocab_size - 1}.")
    limit = min(
        (one.max_positions for one in configs if one.positions != "relative"), default=MAX_TOKENS
    )
    check_length(max(len(ids), len(subject.decoder_ids)), limit)
    if isinstance(model, LanguageModel) and subject.prompt and written is None:
        end = configs[-1].end_token
        usual = len(ids) if end is None else 2 * len(ids) + CONTINUATION
        count = options.get("max_new_tokens", usual if two_sided else CONTINUATION)
        count = min(
            whole_number("max_new_tokens", count, 1, MAX_TOKENS), limit - len(subject.prompt) + 1
        )
        settings = Options(max_new_tokens=count, end_tokens=() if end is None else (end,))
        request = Request(tuple(ids) if two_sided else (), tuple(subject.prompt), settings)
        subject.written = search(model, Runtime("float32", device_of(model)), request, subject)
    return subject


def search(model: LanguageModel, runtime: Runtime, request: Request, subject: Subject) -> list[int]:
    room = MAX_TOKENS - len(request.prompt) + 1
    wanted = request.options.max_new_tokens
    request = replace(request, options=replace(request.options, max_new_tokens=min(wanted, room)))
    ((_, output),) = generate(model, runtime, [request])
    if output.finish_reason == "length" and (request.source or wanted > room):
        subject.warnings.append(f"The output stops at its limit of {len(output.tokens)} tokens.")
    return list(output.tokens)


def check_length(length: int, limit: int) -> None:
    if length > (most := min(limit, MAX_TOKENS)):
        raise CrossheadError(
            f"That is {length:,} tokens, and a view of this model shows at most {most}. Shorten "
            "the text, or read only its beginning with --max-tokens (max_tokens=). To keep the "
            "page small, also choose some --layers or --heads."
        )


def device_of(model: nn.Module) -> torch.device:
    return next((weight.device for weight in model.parameters()), torch.device("cpu"))
