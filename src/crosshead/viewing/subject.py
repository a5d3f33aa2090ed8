"""The subject of a view: a model, a text, and each pass that the model makes over it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn

from ..decoding import Request
from ..errors import OptionError
from ..nn import Decoder, LanguageModel
from ..runtime.decoding import generate
from ..runtime.settings import Runtime
from .tokens import Names, Token

MAX_TOKENS = 512  # of the input, and of the output
CONTINUATION = 16  # tokens that a decoder-only model adds, unless it is told

Place = tuple[int, int, int]  # of a token: which text of a pair, and its start and end there


@dataclass
class Run:
    """One pass. A translation has one for each sentence, and anything else just one."""

    ids: list[int]
    segments: list[int] | None = None
    prompt: list[int] = field(default_factory=list)  # the decoder's first input tokens
    written: list[int] = field(default_factory=list)
    own: range | None = None  # the user's tokens, if there is an instruction or a frame round them
    places: dict[int, Place] = field(default_factory=dict)  # by row, where that is known
    roles: list[str | None] = field(default_factory=list)  # of a chat's prompt, by row
    kept: Mapping[str, str] = field(default_factory=dict)  # the user's text, by its stand-in
    translation: str | None = None  # the part of `written` that counts, if it has a frame

    @property
    def decoder_ids(self) -> list[int]:
        """The decoder's input: the prompt, and the output shifted right by one token."""
        return self.prompt + self.written[:-1] if self.prompt else self.written

    def through(self, model: nn.Module) -> Any:
        """The model's output."""

        def row(ids: list[int]) -> torch.Tensor:
            return torch.tensor([ids], device=device_of(model))

        if isinstance(getattr(model, "body", None), Decoder) and self.prompt:
            return model(row(self.decoder_ids))
        if self.decoder_ids:
            return model(row(self.ids), row(self.decoder_ids))
        if self.segments:
            return model(row(self.ids), None, row(self.segments))
        return model(row(self.ids))


@dataclass
class Subject:
    model: nn.Module
    title: str
    names: Names
    runs: list[Run] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # as far as they were read
    turns: list[dict[str, str]] = field(default_factory=list)  # of a chat
    written: str | None = None  # the output, if it is more than its tokens spell
    given: bool = False  # whether the output is the caller's, and not the model's own
    result: Any = None  # the task's own, where that is more than the head's best scores
    warnings: list[str] = field(default_factory=list)

    def spelled(self, run: Run, tokens: Sequence[Token], rows: Sequence[int]) -> str:
        """The text of some tokens of the input, as the user wrote it if that is known."""
        first, last = run.places.get(rows[0]), run.places.get(rows[-1])
        if first and last and first[0] == last[0]:
            return self.texts[first[0]][first[1] : last[2]].strip()
        return "".join(tokens[row].piece for row in rows).strip()


def search(
    model: LanguageModel, runtime: Runtime, request: Request, subject: Subject, longest: int
) -> list[int]:
    wanted = request.options.max_new_tokens
    ((_, output),) = generate(model, runtime, [limited(request, longest)])
    if output.finish_reason == "length" and (request.source or wanted > len(output.tokens)):
        subject.warnings.append(f"The output stops at its limit of {len(output.tokens)} tokens.")
    if request.source and set(output.tokens) <= set(request.options.end_tokens):
        subject.warnings.append("The model wrote nothing. It may need a target language or a task.")
    return list(output.tokens)


def limited(request: Request, longest: int) -> Request:
    """The same request, for no more tokens than a view shows."""
    room = min(MAX_TOKENS - len(request.prompt) + 1, longest, request.options.max_new_tokens)
    return replace(request, options=replace(request.options, max_new_tokens=room))


def check_length(length: int, limit: int) -> None:
    if length > (most := min(limit, MAX_TOKENS)):
        raise OptionError(
            "That is {:,} tokens, and a view of this model shows at most {}. Shorten the text, or "
            "read only its beginning with {max_tokens}. To keep the page small, also choose some "
            "{layers} or {heads}.",
            *(length, most),
        )


def device_of(model: nn.Module) -> torch.device:
    return next((weight.device for weight in model.parameters()), torch.device("cpu"))
