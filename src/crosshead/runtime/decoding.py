"""Joins a language model to the search loop, and keeps that loop full."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy
import torch

from ..decoding import Output, Request, Search
from ..decoding.loop import OnToken
from ..nn import EncoderDecoder, LanguageModel
from .batching import token_budget
from .decoder_cache import FEWEST_READ, common_length
from .decoding_step import PROMPT_CHUNK, DecoderStep, EncoderDecoderStep
from .settings import Runtime

CPU_ROWS = 96  # hypotheses in flight
ACCELERATOR_ROWS = 1024
CUDA_SLOTS = 4096  # that a cache begins with there, since it loses its graphs whenever it grows
CACHE_BYTES = 512 * 2**20  # of keys and values in flight, unless one request alone needs more
PREFIX_BYTES = 256 * 2**20  # of those that are kept for later prompts to share
LIKELY_NEW_TOKENS = 256  # a reply's limit is usually far above its length
# With this few rows a step waits for memory, so drafted tokens are checked almost for nothing.
DRAFT_ROWS = 12


class Decoding(Search):
    """A model's search, which knows how much it can hold.

    A prompt with more than `chunk` unread tokens is read that many at a step, beside the others.
    """

    def __init__(
        self,
        model: LanguageModel,
        runtime: Runtime,
        step: DecoderStep | None = None,
        chunk: int = PROMPT_CHUNK,
    ) -> None:
        self._model_step: DecoderStep | EncoderDecoderStep
        if isinstance(model.body, EncoderDecoder):
            self._model_step, drafts = EncoderDecoderStep(model, runtime.device), False
        else:
            budget = prefix_slots(model, runtime)
            self._model_step = step or DecoderStep(model, runtime.device, budget)
            # Only our kernels give a row the same numbers whatever rows are beside it.
            drafts = runtime.quantised and self._model_step.takes_drafts
        super().__init__(self._model_step, runtime.ranker, DRAFT_ROWS if drafts else 0)
        self._runtime, self._chunk = runtime, chunk
        self._most_rows = CPU_ROWS if runtime.device.type == "cpu" else ACCELERATOR_ROWS
        self._most_slots = CACHE_BYTES // bytes_per_slot(model, runtime)
        if runtime.device.type == "cuda":
            for cache in (self._model_step.targets, getattr(self._model_step, "sources", None)):
                if cache:
                    cache._first_capacity = min(CUDA_SLOTS, self._most_slots // 4)
        self._budget = token_budget(runtime.device)
        self._rows = self._slots = self._new_tokens = 0
        self._shared: dict[Request, int] = {}  # each one's tokens that an earlier one brought
        self._reading: list[Request] = []

    @property
    def requests(self) -> list[Request]:
        return [*super().requests, *self._reading]

    def has_room(self, request: Request, share: float = 1.0) -> bool:
        """Whether it can join at the next step, within this share of the limits."""
        rows = self._rows + request.options.beams
        if self._rows and (rows > share * self._most_rows or self._new_tokens >= self._budget):
            return False
        slots = self._slots + likely_slots(request) - self._shares(request)
        return not self._rows or slots <= share * self._most_slots

    def admit(self, request: Request) -> None:
        shared = self._shares(request)
        if len(request.prompt) > self._chunk and self._model_step.targets.budget:
            self._reading.append(request)
        else:
            super().admit(request)
        self._shared[request] = shared
        self._count(request, 1)
        self._new_tokens += input_tokens(request) - shared

    def cancel(self, request: Request) -> None:
        if request in self._shared:
            self._count(request, -1)
        self._reading = [other for other in self._reading if other is not request]
        super().cancel(request)

    def source_attention(self, keys: int, row: int) -> tuple[float, ...]:
        assert isinstance(self._model_step, EncoderDecoderStep)
        return self._model_step.sources.totals(row, keys)

    def step(self, on_token: OnToken | None = None) -> list[tuple[Request, Output]]:
        self._runtime.pace()
        self._read_ahead()
        completed, self._new_tokens = super().step(on_token), 0
        for request, _ in completed:
            self._count(request, -1)
        return completed

    def rest(self) -> bool:
        """With nothing under way, give back all memory but the prefixes'. Says if it keeps any."""
        if self.requests or not self._model_step.targets.budget:
            return False
        with torch.inference_mode():
            self._model_step.targets.shrink()
        return True

    def _read_ahead(self) -> None:
        """Let long prompts join that have a chunk or less unread, or read a chunk of the first."""
        room, step = self._chunk, self._model_step
        while self._reading and isinstance(step, DecoderStep):
            prompt = self._reading[0].prompt
            if (unread := step.targets.unread(prompt)) > room + FEWEST_READ:
                if room == self._chunk:
                    step.read_ahead(prompt[: len(prompt) - unread + room])
                return
            super().admit(self._reading.pop(0))
            room -= unread

    def _shares(self, request: Request) -> int:
        """How much of its prompt the latest request has too. The rows of a table are alike."""
        if not self._shared or not self._model_step.targets.budget:
            return 0
        latest = next(reversed(self._shared))
        return common_length(numpy.array(request.prompt), numpy.array(latest.prompt))

    def _count(self, request: Request, sign: int) -> None:
        shared = self._shared[request] if sign > 0 else self._shared.pop(request)
        self._rows += sign * request.options.beams
        self._slots += sign * (likely_slots(request) - shared)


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


def prefix_slots(model: LanguageModel, runtime: Runtime) -> int:
    """How many tokens are kept for prompts to share. A window holds too few keys to lend any."""
    return 0 if model.body.local else PREFIX_BYTES // bytes_per_slot(model, runtime)


def input_tokens(request: Request) -> int:
    return len(request.source) + len(request.prompt)


def likely_slots(request: Request) -> int:
    """Beams share most of their past, so their number hardly counts."""
    new = request.options.max_new_tokens
    likely = 2 * len(request.source) or max(LIKELY_NEW_TOKENS, request.options.min_new_tokens)
    return input_tokens(request) + min(new, likely)


def bytes_per_slot(model: LanguageModel, runtime: Runtime) -> int:
    config = model.body.config.for_decoder()
    shares = (config.layer(n + 1).key_value_heads or config.heads for n in range(config.depth))
    number = 4 if runtime.precision == "float32" else 2
    return 2 * number * sum(shares) * (config.head_width or config.width // config.heads)
