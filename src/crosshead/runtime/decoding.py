"""Joins a language model to the search loop, and keeps that loop full."""

from collections import deque
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..nn import Cache, EncoderDecoder, LanguageModel, Packed
from ..nn.pooling import packed_rows
from ..search import Output, Request, Search
from .batching import end_to_end, token_budget
from .settings import Runtime

CPU_ROWS = 96  # hypotheses in flight
ACCELERATOR_ROWS = 1024
CACHE_BYTES = 512 * 2**20  # of keys and values in flight, unless one request alone needs more


class DecodingStep:
    """The step function of a model. It holds the caches, so each search needs its own."""

    def __init__(self, model: LanguageModel, device: torch.device) -> None:
        self.model = model
        self.device = device
        self.sources, self.targets = Cache(), Cache()

    def __call__(
        self, parents: Sequence[int], tokens: Sequence[int], admitted: Sequence[Request]
    ) -> Tensor:
        body, prompts = self.model.body, [request.prompt for request in admitted]
        self.targets.select(parents)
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
            else:
                self.memory = self.memory[:0]
            hidden = body.decode(self.memory, src_mask, tgt, tgt_mask)
        else:
            hidden = body(tgt, tgt_mask=tgt_mask)
        if len(hidden) > len(tgt_mask.lengths):  # of a prompt, only the last token predicts
            hidden = hidden[packed_rows(tgt_mask, "last")]
        return self.model.project(hidden).float()


def generate(
    model: LanguageModel, runtime: Runtime, requests: Sequence[Request]
) -> Iterator[tuple[int, Output]]:
    """Each request's index and output as it finishes. A waiting request takes its place."""
    search = Search(DecodingStep(model, runtime.device), runtime.ranker)
    indices = {request: index for index, request in enumerate(requests)}
    # Longest first, so that the last steps are not spent on one straggler.
    waiting = deque(sorted(requests, key=lambda request: -input_tokens(request)))
    most_rows = CPU_ROWS if runtime.device.type == "cpu" else ACCELERATOR_ROWS
    most_cells = CACHE_BYTES // bytes_per_cell(model)
    rows = cells = 0
    while waiting or rows:
        budget = token_budget(runtime.device)
        while waiting and budget > 0:
            request = waiting[0]
            beams = request.options.beams
            if rows and (rows + beams > most_rows or cells + likely_cells(request) > most_cells):
                break
            search.admit(waiting.popleft())
            rows, cells = rows + beams, cells + likely_cells(request)
            budget -= input_tokens(request)
        for request, output in search.step():
            rows, cells = rows - request.options.beams, cells - likely_cells(request)
            yield indices[request], output


def input_tokens(request: Request) -> int:
    return len(request.source) + len(request.prompt)


def likely_cells(request: Request) -> int:
    """Beams share most of their past, so their number hardly counts."""
    new = request.options.max_new_tokens
    return input_tokens(request) + (min(new, 2 * len(request.source)) if request.source else new)


def bytes_per_cell(model: LanguageModel) -> int:
    config = model.body.config.for_decoder()
    return 2 * 4 * config.layers * config.width
