"""Joins a language model to the search loop, and keeps that loop full."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import takewhile
from operator import eq

import torch
from torch import Tensor

from ..nn import Cache, Decoder, EncoderDecoder, LanguageModel, Packed
from ..nn.pooling import packed_rows
from ..search import Output, Request, Search
from ..search.options import Ids
from .batching import end_to_end, token_budget
from .settings import Runtime
from .source_attention import SourceCache

CPU_ROWS = 96  # hypotheses in flight
ACCELERATOR_ROWS = 1024
CACHE_BYTES = 512 * 2**20  # of keys and values in flight, unless one request alone needs more
LIKELY_NEW_TOKENS = 256  # a reply's limit is usually far above its length
PROMPT_CHUNK = 1024  # a longer prompt is read in parts, so that local layers hold few keys


class DecodingStep:
    """The step function of a model. It holds the caches, so each search needs its own."""

    def __init__(self, model: LanguageModel, device: torch.device) -> None:
        self.model = model
        self.device = device
        self.targets, self._watches = Cache(), False
        if isinstance(model.body, EncoderDecoder):
            self.sources = SourceCache(model.body.decoder)

    def __call__(
        self, parents: Sequence[int], tokens: Sequence[int], admitted: Sequence[Request]
    ) -> Tensor:
        body, prompts = self.model.body, [request.prompt for request in admitted]
        self.targets.select(parents)
        prompts = self._unread(len(tokens), prompts)
        tgt_mask = self.targets.extend([1] * len(tokens) + [len(prompt) for prompt in prompts])
        tgt = end_to_end([tokens, *prompts], self.device)
        if isinstance(body, EncoderDecoder):
            # Only new sources go through the encoder; the others' keys and values are cached.
            sources = [request.source for request in admitted]
            lengths = [len(source) for source in sources]
            self.sources.select(parents)
            src_mask = self.sources.extend([0] * len(tokens) + lengths)
            if sources:
                self.memory = body.encode(end_to_end(sources, self.device), Packed(lengths))
            elif len(self.memory):
                self.memory = self.memory[:0]
            self._watches |= any(request.reports_attention for request in admitted)
            with self.sources.watching(parents, self.memory) if self._watches else nullcontext():
                hidden = body.decode(self.memory, src_mask, tgt, tgt_mask)
        else:
            hidden = body(tgt, tgt_mask=tgt_mask)
        if len(hidden) > len(tgt_mask.lengths):  # of a prompt, only the last token predicts
            hidden = hidden[packed_rows(tgt_mask, "last")]
        return self.model.project(hidden).float()

    def _unread(self, running: int, prompts: list[Ids]) -> list[Ids]:
        """Read all but the last part of each long prompt, and return what is left of them."""
        body = self.model.body
        while isinstance(body, Decoder) and max(map(len, prompts), default=0) > PROMPT_CHUNK:
            parts = [one[:PROMPT_CHUNK] if len(one) > PROMPT_CHUNK else () for one in prompts]
            layout = self.targets.extend([0] * running + [len(part) for part in parts])
            body(end_to_end(parts, self.device), tgt_mask=layout)
            prompts = [one[len(part) :] for one, part in zip(prompts, parts, strict=True)]
        return prompts


class ConversationStep(DecodingStep):
    """For one sequence at a time. A prompt reuses the cache for what it shares with the last."""

    def __init__(self, model: LanguageModel, device: torch.device) -> None:
        super().__init__(model, device)
        self.cached: list[int] = []  # the tokens whose keys and values the cache holds

    def __call__(
        self, parents: Sequence[int], tokens: Sequence[int], admitted: Sequence[Request]
    ) -> Tensor:
        cached, self.cached = self.cached, []  # so that a step that fails leaves nothing to trust
        if not admitted:
            logits = super().__call__(parents, tokens, admitted)
            self.cached = [*cached, *tokens]
            return logits
        (request,) = admitted
        alike = map(eq, cached, request.prompt[:-1])  # its last token must be read, to predict
        shared = len(list(takewhile(bool, alike)))
        if not shared or not self.targets.rewind(len(cached) - shared):
            self.targets, shared = Cache(), 0
        (rest,) = self._unread(0, [request.prompt[shared:]])
        layout = self.targets.extend([len(rest)])
        hidden = self.model.body(end_to_end([rest], self.device), tgt_mask=layout)
        self.cached = list(request.prompt)
        return self.model.project(hidden[-1:]).float()


class Decoding(Search):
    """A model's search, which knows how much it can hold."""

    def __init__(self, model: LanguageModel, runtime: Runtime) -> None:
        self._decoding_step = DecodingStep(model, runtime.device)
        super().__init__(self._decoding_step, runtime.ranker)
        self._most_rows = CPU_ROWS if runtime.device.type == "cpu" else ACCELERATOR_ROWS
        self._most_slots = CACHE_BYTES // bytes_per_slot(model)
        self._budget = token_budget(runtime.device)
        self._rows = self._slots = self._new_tokens = 0

    def has_room(self, request: Request, share: float = 1.0) -> bool:
        """Whether it can join at the next step, within this share of the limits."""
        rows, slots = self._rows + request.options.beams, self._slots + likely_slots(request)
        fits = rows <= share * self._most_rows and slots <= share * self._most_slots
        return not self._rows or (fits and self._new_tokens < self._budget)

    def admit(self, request: Request) -> None:
        super().admit(request)
        self._count(request, 1)
        self._new_tokens += input_tokens(request)

    def cancel(self, request: Request) -> None:
        if request in self.requests:
            self._count(request, -1)
        super().cancel(request)

    def source_attention(self, keys: int, row: int) -> tuple[float, ...]:
        return self._decoding_step.sources.totals(row, keys)

    def step(self) -> list[tuple[Request, Output]]:
        completed, self._new_tokens = super().step(), 0
        for request, _ in completed:
            self._count(request, -1)
        return completed

    def _count(self, request: Request, sign: int) -> None:
        self._rows += sign * request.options.beams
        self._slots += sign * likely_slots(request)


def generate(
    model: LanguageModel, runtime: Runtime, requests: Sequence[Request]
) -> Iterator[tuple[int, Output]]:
    """Each request's index and output as it finishes. A waiting request takes its place."""
    search = Decoding(model, runtime)
    indices = {request: index for index, request in enumerate(requests)}
    # Longest first, so that the last steps are not spent on one straggler.
    waiting = deque(sorted(requests, key=lambda request: -input_tokens(request)))
    while waiting or search.requests:
        while waiting and search.has_room(waiting[0]):
            search.admit(waiting.popleft())
        for request, output in search.step():
            yield indices[request], output


def input_tokens(request: Request) -> int:
    return len(request.source) + len(request.prompt)


def likely_slots(request: Request) -> int:
    """Beams share most of their past, so their number hardly counts."""
    new = request.options.max_new_tokens
    likely = 2 * len(request.source) or max(LIKELY_NEW_TOKENS, request.options.min_new_tokens)
    return input_tokens(request) + min(new, likely)


def bytes_per_slot(model: LanguageModel) -> int:
    config = model.body.config.for_decoder()
    shares = (config.layer(n + 1).key_value_heads or config.heads for n in range(config.depth))
    return 2 * 4 * sum(shares) * (config.head_width or config.width // config.heads)
