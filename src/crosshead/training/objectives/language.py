"""Masked and causal language modelling: fill in masked tokens, or predict the next token."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy
import torch
from torch import Tensor

from ...checkpoints.checkpoint import Checkpoint
from ...evaluation.examples import Example
from ...nn import Encoder, EncoderDecoder, LanguageModel
from ...text.characters import checked
from ...text.tokenizer import Tokenizer, Tokens
from ...text.windows import windows
from ..data.corpus import CONTINUES, Split
from .objective import Objective, Unit, unit
from .seq2seq import Seq2Seq

DEFAULT_SEQUENCE_LENGTH = 256  # attention costs little here, and most text needs no more context
MASKED = 0.15


class Filling(Objective):
    """As BERT was trained: of the chosen tokens, 80% are masked, 10% swapped and 10% left."""

    name = "fill"
    head = LanguageModel
    default_model = "distilbert/distilbert-base-uncased"
    own_settings = ("whole",)

    def attach(self, checkpoint: Checkpoint, tokenizer: Tokenizer, device: torch.device) -> None:
        super().attach(checkpoint, tokenizer, device)
        mask = tokenizer.special_id("mask")
        if mask is None or checkpoint.family.build not in (Encoder, EncoderDecoder):
            raise self.unsuitable("reads no masks", "a BERT, RoBERTa or BART checkpoint")
        self._mask = mask
        self.limit = min(self.limit, self.settings["max_tokens"] or DEFAULT_SEQUENCE_LENGTH)

    def units(self, example: Example) -> Iterator[Unit]:
        ids, opening = self.tokenize(example.input).ids, self.tokenizer.opening_size()
        for read, _ in windows(len(ids), self.limit - self.tokenizer.frame_size(1), overlap=0):
            if read:
                tokens = self.tokenizer.frame(ids[read.start : read.stop])
                yield unit(tokens, (), range(opening, opening + len(read)))

    def augmented(self, one: Unit, random: numpy.random.Generator) -> Unit:
        chosen = random.choice(one.wanted, max(round(MASKED * len(one.wanted)), 1), replace=False)
        ids, draws = one.ids.copy(), random.random(len(chosen))
        ids[chosen[draws < 0.8]] = self._mask
        swapped = chosen[draws > 0.9]
        ids[swapped] = random.integers(self.checkpoint.config.vocab_size, size=len(swapped))
        return replace(one, ids=ids, wanted=chosen, targets=one.ids[chosen])

    def outputs(self, model: Any, units: Sequence[Unit]) -> Tensor:
        ids, layout, _ = self.packed(units)
        return model.project(model.hidden_states(ids, layout)[self.wanted_rows(units, layout)])


class Generating(Seq2Seq):
    """Running text, or prompts with their completions, which an encoder-decoder can learn too."""

    name = "generate"
    scratch_body = "decoder"
    measure = None
    default_model = "distilbert/distilgpt2"
    own_settings = ("whole", *Seq2Seq.own_settings)

    def prepare(self, train: Split, valid: Split | None) -> list[set[str]]:
        self._prompted = bool(train.examples[0].expected)
        return super().prepare(train, valid)

    def attach(self, checkpoint: Checkpoint, tokenizer: Tokenizer, device: torch.device) -> None:
        Objective.attach(self, checkpoint, tokenizer, device)
        build = checkpoint.family.build
        self._two_stacks = build is EncoderDecoder
        if build is Encoder or (self._two_stacks and not self._prompted):
            raise self.unsuitable("is not a decoder alone", "a GPT-2 or Llama checkpoint")
        if self._two_stacks:
            super().attach(checkpoint, tokenizer, device)
        elif not self._prompted:
            self.limit = min(self.limit, self.settings["max_tokens"] or DEFAULT_SEQUENCE_LENGTH)
        self._end = self.end_token()

    def generation_settings(self, checkpoint: Checkpoint) -> dict[str, Any]:
        # GPT-2 samples 50 tokens unless told otherwise, which would never reach most endings.
        return {"text-generation": {} if self._prompted else {"do_sample": True}}

    def units(self, example: Example) -> Iterator[Unit]:
        if self._two_stacks:
            yield from super().units(example)
            return
        ids = self.tokenizer.frame([]).ids[: self.tokenizer.opening_size()]
        ids += self.tokenize(example.input).ids
        unscored = 1
        if example.expected:  # only the completion is scored
            gap = "" if example.input[-1].isspace() else " "
            unscored = max(len(ids), 1)
            ids += self.tokenize(gap + checked(example.expected)).ids
        if example.detail != CONTINUES:
            ids.append(self._end)
        if example.expected and len(ids) > self.limit + 1:
            self.too_long += 1
            return
        for read, _ in windows(len(ids) - 1, self.limit, overlap=0):
            if scored := range(max(read.start, unscored - 1), read.stop):
                tokens = Tokens(ids[read.start : read.stop], [])
                targets = ids[scored.start + 1 : scored.stop + 1]
                yield unit(tokens, targets, (at - read.start for at in scored))

    def outputs(self, model: Any, units: Sequence[Unit]) -> Tensor:
        if self._two_stacks:
            return super().outputs(model, units)
        ids, layout, _ = self.packed(units)
        return model.project(model.hidden_states(ids, layout)[self.wanted_rows(units, layout)])
