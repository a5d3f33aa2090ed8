"""One vector for each text, made as its sentence-transformers checkpoint declares."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

import numpy
from torch import Tensor

from ..checkpoints.checkpoint import Checkpoint
from ..declarations.embed import EMBED, Embedding, EmbedOptions
from ..nn import Decoder, Encoder, EncoderDecoder, LanguageModel, Packed
from ..nn.stacks import Body
from ..text.tokenizer import checked
from .encoder_task import EncoderInput, EncoderTask, Numbers, numbers
from .framing import filled
from .notes import Notes
from .plans import Plan

POOLINGS: dict[str, Callable[[Numbers], Numbers]] = {  # of (tokens, width)
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": lambda states: numpy.average(states, 0, numpy.arange(len(states)) + 1),
    "lasttoken": lambda states: states[-1],
}


class Embedder(EncoderTask[Embedding]):
    """The `embed` task. An input is a text."""

    declaration = EMBED
    model: Body

    @classmethod
    def also_suits(cls, checkpoint: Checkpoint) -> bool:
        """A masked language model's encoder also gives vectors."""
        return checkpoint.head is LanguageModel and checkpoint.family.build is Encoder

    def _load(self) -> Body:
        self._modules = self.checkpoint.sentence_modules()
        if self._modules.limit:
            self.max_tokens = min(self._modules.limit, self.checkpoint.config.max_positions)
        return self.checkpoint.body(self.runtime.convert)

    def _planner(self, **options: Unpack[EmbedOptions]) -> Callable[[str], Plan[Embedding]]:
        steps = self._modules.steps
        if "normalize" in options:
            steps = steps[:-1] if steps and steps[-1] is None else steps
            steps = [*steps, None] if options["normalize"] else steps
        return partial(self._plan, steps)

    def _plan(self, steps: Sequence[Any], text: str) -> Plan[Embedding]:
        notes, text = Notes(), (self._modules.prompt + checked(text)).strip()
        ids = self.tokenize(text.lower() if self._modules.lower_case else text, notes).ids
        room = self.max_tokens - self.tokenizer.frame_size(1)
        notes.cut(len(ids), room, "the text")
        (vector,) = yield [EncoderInput(filled(self.tokenizer, self.tokenizer.frame(ids[:room])))]
        for dense in steps:
            if dense is None:
                vector = vector / max(numpy.square(vector).sum() ** 0.5, 1e-12)
            else:
                vector = (numbers(dense.weight) * vector).sum(axis=1)
                vector = vector if dense.bias is None else vector + numbers(dense.bias)
                vector = numpy.tanh(vector) if dense.tanh else vector
        return Embedding(vector=vector.astype(numpy.float32).tolist(), **notes.fields())

    def _forward(
        self, ids: Tensor, layout: Packed, segments: Tensor | None, units: Sequence[EncoderInput]
    ) -> list[Numbers]:
        body = self.model.encoder if isinstance(self.model, EncoderDecoder) else self.model
        hidden = body(ids, tgt_mask=layout) if isinstance(body, Decoder) else body(ids, layout)
        return [
            numpy.concatenate([POOLINGS[mode](states) for mode in self._modules.pooling])
            for states in numpy.split(numbers(hidden), layout.starts[1:].tolist())
        ]
