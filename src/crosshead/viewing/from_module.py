"""The subject of a view, from someone's own module and its tokens."""

from typing import Any

from torch import nn

from ..decoding import Options, Request
from ..errors import CrossheadError, OptionError
from ..nn import (
    Decoder,
    DecoderLayer,
    Embeddings,
    Encoder,
    EncoderDecoder,
    EncoderLayer,
    LanguageModel,
    MultiHeadAttention,
)
from ..options import whole_number
from ..runtime.settings import Runtime
from ..tasks.notes import Notes
from ..text.tokenizer import Tokenizer, parts_of
from .subject import CONTINUATION, MAX_TOKENS, Run, Subject, check_length, device_of, search
from .tokens import Names


def of_module(
    model: nn.Module, text: Any, written: Any, vocabulary: Any, most: int | None, options: Any
) -> Subject:
    if unknown := options.keys() - {"max_new_tokens"}:
        raise CrossheadError(f"{min(unknown)} is an option of a loaded task, and not of a module.")
    names, segments = Names(vocabulary), None
    tokenizer: Tokenizer | None = names.tokenizer
    if tokenizer and isinstance(text, str | tuple):
        tokens = tokenizer.encode(*parts_of(text))
        ids, segments = tokens.ids, tokens.segments[:most] if any(tokens.segments) else None
    else:
        ids = names.ids(text)
    notes = Notes()
    notes.cut(len(ids), most or len(ids), "the text")
    ids = ids[:most]
    if not ids:
        raise CrossheadError("There are no tokens, so there is no attention to show.")
    run = Run(ids, segments)
    subject = Subject(model, type(model).__name__, names, [run], given=written is not None)
    subject.texts = [text] if isinstance(text, str) else []
    if tokenizer and isinstance(text, tuple):
        subject.texts = list(text)
    subject.warnings = notes.fields()["warnings"]
    body = getattr(model, "body", model)
    if isinstance(body, EncoderLayer | DecoderLayer | MultiHeadAttention):
        raise CrossheadError(
            f"{subject.title} takes vectors. View a model that takes ids, such as an Encoder."
        )
    if written is not None and isinstance(body, Encoder | Decoder) and not generates(model):
        raise CrossheadError(f"This {subject.title} writes nothing. Leave out written.")
    if tokenizer and isinstance(written, str):
        run.written = tokenizer.target_ids(written)
    elif written is not None:
        run.written = names.ids(written)
    configs = [one.config for one in model.modules() if isinstance(one, Embeddings)]
    if isinstance(model, LanguageModel) and generates(model):
        seq2seq = isinstance(model.body, EncoderDecoder)
        run.prompt = [configs[-1].start_token] if seq2seq else ids
    elif isinstance(model, EncoderDecoder) and not run.written:
        raise OptionError("An EncoderDecoder has no head. Give its decoder's tokens as {written}.")
    sides = ids, run.prompt + run.written
    for own, config in zip(sides, configs[:1] + configs[-1:], strict=False):
        if not all(0 <= one < config.vocab_size for one in own):
            raise CrossheadError(f"The model's ids go from 0 to {config.vocab_size - 1}.")
    limits = (one.max_positions for one in configs if one.positions != "relative")
    limit = min(limits, default=MAX_TOKENS)
    check_length(max(len(ids), len(run.decoder_ids)), limit)
    if isinstance(model, LanguageModel) and run.prompt and written is None:
        end = configs[-1].end_token
        default = len(ids) if end is None else 2 * len(ids) + CONTINUATION
        count = options.get("max_new_tokens", default if seq2seq else CONTINUATION)
        room = limit - len(run.prompt) + 1
        count = min(whole_number("max_new_tokens", count, 1, MAX_TOKENS), room)
        settings = Options(max_new_tokens=count, end_tokens=() if end is None else (end,))
        request = Request(tuple(ids) if seq2seq else (), tuple(run.prompt), settings)
        runtime = Runtime("float32", device_of(model))
        run.written = search(model, runtime, request, subject, MAX_TOKENS)
    return subject


def generates(model: nn.Module) -> bool:
    return isinstance(model, LanguageModel) and not isinstance(model.body, Encoder)
