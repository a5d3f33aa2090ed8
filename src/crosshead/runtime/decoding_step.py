"""A language model as the step function that a search calls."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate

import numpy
import torch
from torch import Tensor

from ..decoding import Request
from ..decoding.loop import Drafts
from ..decoding.options import Ids
from ..nn import Decoder, EncoderDecoder, LanguageModel, Packed
from ..nn.pooling import packed_rows
from .batching import end_to_end
from .cuda_graphs import graphs_for
from .decoder_cache import FEWEST_READ, DecoderCache, common_length, unread_ends
from .source_attention import SourceCache

PROMPT_CHUNK = 1024  # a longer prompt is read in parts, so that local layers hold few keys


class EncoderDecoderStep:
    """It holds the caches, so each search needs its own."""

    def __init__(self, model: LanguageModel, device: torch.device) -> None:
        assert isinstance(model.body, EncoderDecoder)
        self.model, self.body, self.device = model, model.body, device
        self.sources, self.targets = SourceCache(model.body.decoder), DecoderCache()
        self._watches = False
        self._graphs = graphs_for(model, device)

    def __call__(
        self,
        parents: Sequence[int],
        tokens: Sequence[int],
        admitted: Sequence[Request],
        drafts: Drafts,
    ) -> Tensor:
        assert not drafts
        prompts, sources = [one.prompt for one in admitted], [one.source for one in admitted]
        self.targets.select(parents)
        self.sources.select(parents)
        tgt_mask = self.targets.begin([1] * len(tokens), prompts)
        # Only new sources go through the encoder; the others' keys and values are cached.
        lengths = [len(source) for source in sources]
        src_mask = self.sources.extend([0] * len(tokens) + lengths)
        if sources:
            self.memory = self.body.encode(end_to_end(sources, self.device), Packed(lengths))
        elif len(self.memory):
            self.memory = self.memory[:0]
        self._watches |= any(request.reports_attention for request in admitted)
        layouts = tgt_mask, src_mask
        graphs = (
            self._graphs if self._graphs and not admitted and self._graphs.takes(layouts) else None
        )
        with self.sources.watching(parents, self.memory) if self._watches else nullcontext():
            if graphs:
                logits, *weights = graphs.run(self._decode, tokens, layouts, self._watches)
            else:
                logits, *weights = self._decode(
                    end_to_end([tokens, *prompts], self.device), *layouts
                )
            self.sources.recomputed = weights
        return logits

    def _decode(self, tgt: Tensor, tgt_mask: Packed, src_mask: Packed) -> list[Tensor]:
        """The logits, and then any weights of attention that a hook has worked out."""
        hidden = self.body.decode(self.memory, src_mask, tgt, tgt_mask)
        if hidden.shape[0] > len(tgt_mask.lengths):  # of a prompt, only the last token predicts
            hidden = hidden[packed_rows(tgt_mask, "last")]
        return [self.model.project(hidden).float(), *self.sources.recomputed]


class DecoderStep:
    """The same for a decoder alone. Prompts share their beginnings, within `budget` slots."""

    def __init__(self, model: LanguageModel, device: torch.device, budget: int = 0) -> None:
        assert isinstance(model.body, Decoder)
        self.model, self.device = model, device
        self.takes_drafts = not model.body.local  # a window's own cache cannot take one back
        self.targets = DecoderCache(budget)
        self._rows: list[tuple[int, int]] = []  # after drafts: each row's sequence, and its length
        self._graphs = graphs_for(model, device)

    def __call__(
        self,
        parents: Sequence[int],
        tokens: Sequence[int],
        admitted: Sequence[Request],
        drafts: Drafts,
    ) -> Tensor:
        self._select(parents)
        running = [(token, *drafts.get(row, ())) for row, token in enumerate(tokens)]
        prompts, counts = [request.prompt for request in admitted], list(map(len, running))
        if not self.targets.budget:  # or else `Decoding` has had long prompts read ahead
            prompts = self._unread(len(tokens), prompts)
        layout = self.targets.begin(counts, prompts)
        if self._graphs and not admitted and not drafts and self._graphs.takes([layout]):
            return self._graphs.run(self._decode, tokens, [layout])[0]
        ids = end_to_end([*running, *unread_ends(prompts, layout)], self.device)
        hidden = self.model.body(
            ids, tgt_mask=self.targets.token_by_token(layout, drafts) if drafts else layout
        )
        if len(hidden) > len(layout.lengths):
            hidden = hidden[self._predicting(layout, drafts)]
        return self.model.project(hidden).float()

    def _decode(self, ids: Tensor, layout: Packed) -> list[Tensor]:
        return [self.model.project(self.model.body(ids, tgt_mask=layout)).float()]

    def _select(self, parents: Sequence[int]) -> None:
        rows, self._rows = self._rows, []
        self.targets.select([rows[parent][0] for parent in parents] if rows else parents)
        if rows:
            self.targets.shorten([rows[parent][1] for parent in parents])

    def _predicting(self, layout: Packed, drafts: Drafts) -> list[int]:
        """The tokens whose logits the search wants: each sequence's last sure one, then drafts."""
        from_end = [(index, len(drafts.get(index, ()))) for index in range(len(layout.lengths))]
        from_end += [(index, n) for index in drafts for n in reversed(range(len(drafts[index])))]
        if drafts:
            self._rows = [(index, layout.key_lengths[index] - n) for index, n in from_end]
        ends = list(accumulate(layout.lengths))
        return [ends[index] - 1 - n for index, n in from_end]

    def read_ahead(self, part: Ids) -> None:
        """Read the first part of a prompt, for the whole to share."""
        cache, sequences = self.targets, self.targets.sequences
        layout = cache.begin([0] * sequences, [part], ahead=True)
        self.model.body(end_to_end(unread_ends([part], layout), self.device), tgt_mask=layout)
        cache.select(range(sequences))

    def _unread(self, running: int, prompts: list[Ids]) -> list[Ids]:
        """Read all but the last part of each long prompt, and return what is left of them."""
        longest = PROMPT_CHUNK + FEWEST_READ
        while max(map(len, prompts), default=0) > longest:
            parts = [one[:PROMPT_CHUNK] if len(one) > longest else () for one in prompts]
            layout = self.targets.extend([0] * running + [len(part) for part in parts])
            self.model.body(end_to_end(parts, self.device), tgt_mask=layout)
            prompts = [one[len(part) :] for one, part in zip(prompts, parts, strict=True)]
        return prompts


class ConversationStep(DecoderStep):
    """For one sequence at a time. A prompt reuses the cache for what it shares with the last.

    If `exact`, the last reply is read again as a prompt, so no bit differs from a fresh start.
    """

    def __init__(self, model: LanguageModel, device: torch.device, exact: bool = False) -> None:
        super().__init__(model, device)
        self._exact = exact and not model.body.local  # a window could not go back that far
        self._prompted = 0  # how many of the cached tokens were read as a prompt
        self.cached: list[int] = []  # the tokens whose keys and values the cache holds

    def __call__(
        self,
        parents: Sequence[int],
        tokens: Sequence[int],
        admitted: Sequence[Request],
        drafts: Drafts,
    ) -> Tensor:
        cached, self.cached = self.cached, []  # so that a step that fails leaves nothing to trust
        if not admitted:
            sure = cached[: self._rows[parents[0]][1]] if self._rows else cached
            logits = super().__call__(parents, tokens, admitted, drafts)
            self.cached = [*sure, *tokens, *drafts.get(0, ())]
            return logits
        (request,), self._rows = admitted, []
        # Its last token must be read, to predict.
        shared = common_length(numpy.array(cached), numpy.array(request.prompt[:-1]))
        if self._exact:
            shared = max(min(shared, self._prompted, len(request.prompt) - FEWEST_READ), 0)
        if not shared or not self.targets.rewind(len(cached) - shared):
            slots, self.targets, shared = self.targets._first_capacity, DecoderCache(), 0
            self.targets._first_capacity = slots
        self._prompted = len(request.prompt) if len(request.prompt) >= FEWEST_READ else 0
        self._graphs = graphs_for(self.model, self.device)  # it may have changed between turns
        (rest,) = self._unread(0, [request.prompt[shared:]])
        layout = self.targets.extend([len(rest)])
        hidden = self.model.body(end_to_end([rest], self.device), tgt_mask=layout)
        self.cached = list(request.prompt)
        return self.model.project(hidden[-1:]).float()
