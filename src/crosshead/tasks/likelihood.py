"""How probable a language model finds a text, for perplexity."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..declarations.declaration import Declaration, Result
from ..errors import CrossheadError
from ..nn import Decoder, EncoderDecoder, LanguageModel, Packed
from ..text.windows import windows
from .encoder_task import EncoderInput, EncoderTask, by_unit, numbers, wanted_rows
from .notes import Notes
from .plans import Plan

MASK_EVERY = 7  # about the 15% that masked models are trained on
PROJECTED_ROWS = 128  # at a time, since each is as long as the vocabulary


@dataclass(frozen=True, kw_only=True)
class Likelihood(Result):
    log_probability: float
    tokens: int


class Scorer(EncoderTask[Likelihood]):
    """A decoder predicts each token from those before it; an encoder, from those around it."""

    declaration = Declaration(  # only `evaluate` runs it, so it is not registered
        name="perplexity",
        summary="Score each text.",
        implementation=f"{__name__}:Scorer",
        result=Likelihood,
        plain=str,
    )
    model: LanguageModel

    def _load(self) -> LanguageModel:
        model = self.checkpoint.model(LanguageModel, self.runtime.convert)
        self._mask = self.tokenizer.special_id("mask")
        masked = not isinstance(model.body, Decoder)
        if isinstance(model.body, EncoderDecoder) or (masked and self._mask is None):
            raise CrossheadError(
                f"{self.checkpoint.name} has no perplexity on plain text. Choose a decoder or a "
                "masked language model, or evaluate it as translate or summarize."
            )
        return model

    def _planner(self, *_: Any, **options: Any) -> Callable[[str], Plan[Likelihood]]:
        return self._plan

    def _plan(self, text: str) -> Plan[Likelihood]:
        notes = Notes()
        ids = self.tokenize(text, notes).ids
        causal = isinstance(self.model.body, Decoder)
        outputs = yield self._next_tokens(ids) if causal else self._masked_tokens(ids)
        scores = [score for output in outputs for score in output]
        return Likelihood(log_probability=math.fsum(scores), tokens=len(scores), **notes.fields())

    def _next_tokens(self, ids: list[int]) -> list[EncoderInput]:
        """Windows advance by half, so every token but the first few has half a window behind it."""
        units, scored, opening = [], 1, self.tokenizer.opening_size()
        size = self.max_tokens - self.tokenizer.frame_size(1)
        while scored < len(ids):
            start = max(scored - size // 2, 0)
            end = min(start + size, len(ids))
            wanted = range(opening + scored - 1 - start, opening + end - 1 - start)
            framed = self.tokenizer.frame(ids[start:end])
            units.append(EncoderInput(framed, wanted, ids[scored:end]))
            scored = end
        return units

    def _masked_tokens(self, ids: list[int]) -> list[EncoderInput]:
        units, opening = [], self.tokenizer.opening_size()
        for read, owned in windows(len(ids), self.max_tokens - self.tokenizer.frame_size(1)):
            for shift in range(min(MASK_EVERY, len(owned))):
                hidden = owned[shift::MASK_EVERY]
                shown = [self._mask or 0 if at in hidden else ids[at] for at in read]
                wanted = [opening + at - read.start for at in hidden]
                targets = [ids[at] for at in hidden]
                units.append(EncoderInput(self.tokenizer.frame(shown), wanted, targets))
        return units

    def _forward(
        self, ids: Tensor, layout: Packed, segments: Tensor | None, units: Sequence[EncoderInput]
    ) -> list[list[float]]:
        hidden = self.model.hidden_states(ids, layout, segments)[wanted_rows(layout, units)]
        targets = ids.new_tensor([token for unit in units for token in unit.detail])
        scores: list[float] = []
        chunks = hidden.split(PROJECTED_ROWS), targets.split(PROJECTED_ROWS)
        for rows, tokens in zip(*chunks, strict=True):
            logits = self.model.project(rows).float()
            chosen = numbers(logits.gather(1, tokens[:, None])[:, 0])
            scores += (chosen - self.runtime.ranker.normalisers(logits)).tolist()
        return by_unit(scores, units)
