"""The subject of a view: a model, its input tokens and its generated tokens."""

from dataclasses import dataclass, field, replace

import torch
from torch import nn

from ..decoding import Request
from ..errors import OptionError
from ..nn import LanguageModel
from ..runtime.decoding import generate
from ..runtime.settings import Runtime
from .tokens import Names

MAX_TOKENS = 512  # of the input, and of the output
CONTINUATION = 16  # tokens that a decoder-only model adds, unless it is told


@dataclass
class Subject:
    model: nn.Module
    title: str
    names: Names
    ids: list[int]
    segments: list[int] | None = None
    prompt: list[int] = field(default_factory=list)  # the decoder's first input tokens
    written: list[int] = field(default_factory=list)
    given: bool = False  # whether `written` is the caller's, and not the model's own
    prefix: int = 0  # tokens of an instruction, before the user's own text
    warnings: list[str] = field(default_factory=list)

    @property
    def decoder_ids(self) -> list[int]:
        """The decoder's input: the prompt, and the output shifted right by one token."""
        return self.prompt + self.written[:-1] if self.prompt else self.written


def search(
    model: LanguageModel, runtime: Runtime, request: Request, subject: Subject, longest: int
) -> list[int]:
    room = min(MAX_TOKENS - len(request.prompt) + 1, longest)
    wanted = request.options.max_new_tokens
    request = replace(request, options=replace(request.options, max_new_tokens=min(wanted, room)))
    ((_, output),) = generate(model, runtime, [request])
    if output.finish_reason == "length" and (request.source or wanted > room):
        subject.warnings.append(f"The output stops at its limit of {len(output.tokens)} tokens.")
    if request.source and set(output.tokens) <= set(request.options.end_tokens):
        subject.warnings.append("The model wrote nothing. It may need a target language or a task.")
    return list(output.tokens)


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
