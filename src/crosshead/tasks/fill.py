"""Fills in every mask of a text."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

from torch import Tensor

from ..declarations.fill import FILL, Candidate, Filling, FillOptions
from ..errors import CrossheadError
from ..nn import Decoder, LanguageModel, Packed
from ..text.characters import Composed, checked, is_blank
from ..text.windows import windows
from .encoder_task import EncoderInput, EncoderTask, by_unit, numbers, wanted_rows
from .notes import EMPTY, Notes
from .plans import Plan

MASK = re.compile(r"\[MASK\]|<mask>", re.IGNORECASE)
SPARE = 8  # candidates fetched beyond those asked for, since special tokens are left out


class Filler(EncoderTask[Filling]):
    """The `fill` task. An input is a text with any number of [MASK] or <mask>."""

    declaration = FILL
    model: LanguageModel

    def _load(self) -> LanguageModel:
        self.checkpoint.require(LanguageModel)
        self._mask = self.tokenizer.special_token("mask") or ""
        model = self.checkpoint.model(LanguageModel, self.runtime.convert) if self._mask else None
        if model is None or isinstance(model.body, Decoder):
            raise CrossheadError(
                f"{self.checkpoint.name} was not trained to fill masks. Choose a BERT, RoBERTa "
                "or BART checkpoint."
            )
        return model

    def _planner(self, **options: Unpack[FillOptions]) -> Callable[[str], Plan[Filling]]:
        return partial(self._plan, options["top_k"])

    def _plan(self, count: int | None, text: str) -> Plan[Filling]:
        if is_blank(text := Composed(checked(text)).text):
            return Filling(masks=[], warnings=[EMPTY])
        notes, mask = Notes(), self.tokenizer.token_id(self._mask)
        ids = self.tokenize(MASK.sub(lambda _: self._mask, text), notes).ids
        places = [at for at, token in enumerate(ids) if token == mask]
        if not places:
            notes.warn("The text has no mask. Write [MASK] where a word should go.")
        units, opening = [], self.tokenizer.opening_size()
        for read, owned in windows(len(ids), self.max_tokens - self.tokenizer.frame_size(1)):
            own = places[bisect_left(places, owned.start) : bisect_left(places, owned.stop)]
            if own:
                framed = self.tokenizer.frame(ids[read.start : read.stop])
                units.append(EncoderInput(framed, [opening + at - read.start for at in own], count))
        masks = []
        for output in (yield units):
            for best in output:
                named = (
                    Candidate(self.tokenizer.decode([token]).strip(), score, token)
                    for token, score in best
                )
                masks.append([one for one in named if one.token][:count])
        return Filling(masks=masks, **notes.fields())

    def _forward(
        self, ids: Tensor, layout: Packed, segments: Tensor | None, units: Sequence[EncoderInput]
    ) -> list[Any]:
        """For each mask, the likeliest tokens and their probabilities."""
        hidden = self.model.hidden_states(ids, layout, segments)[wanted_rows(layout, units)]
        logits, ranker = self.model.project(hidden).float(), self.runtime.ranker
        numbers(logits[:, 0])
        count = min(max(unit.detail for unit in units) + SPARE, logits.shape[1])
        rows = zip(ranker.normalisers(logits), *ranker.best(logits, count), strict=True)
        best = [
            [(token, math.exp(value - total)) for value, token in zip(values, tokens, strict=True)]
            for total, values, tokens in rows
        ]
        return by_unit(best, units)
