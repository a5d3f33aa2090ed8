"""One vector for each text, made as its sentence-transformers checkpoint declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy
from torch import Tensor

from ..nn import Decoder, EncoderDecoder, Packed
from ..nn.stacks import Body
from ..text.tokenizer import checked
from .encoder_task import EncoderInput, EncoderTask, Numbers, numbers
from .framing import filled
from .notes import Notes, Result
from .options import flag
from .plans import Plan

POOLINGS: dict[str, Callable[[Numbers], Numbers]] = {  # of (tokens, width)
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": lambda states: numpy.average(states, 0, numpy.arange(len(states)) + 1),
    "lasttoken": lambda states: states[-1],
}


@dataclass(frozen=True, kw_only=True)
class Embedding(Result):
    vector: list[float]


class Embedder(EncoderTask[Embedding]):
    name = "embed"
    options = ("normalize",)
    model: Body

    @staticmethod
    def default_model(**options: Any) -> str:
        return "sentence-transformers/all-MiniLM-L6-v2"

    def _load(self) -> Body:
        self._modules = self._checkpoint.sentence_modules()
        if self._modules.limit:
            self._limit = min(self._modules.limit, self._checkpoint.config.max_positions)
        return self._checkpoint.body(self._runtime.convert)

    def _planner(self, **options: Any) -> Callable[[str], Plan[Embedding]]:
        steps = self._modules.steps
        if "normalize" in options:
            steps = steps[:-1] if steps and steps[-1] is None else steps
            steps = [*steps, None] if flag("normalize", options["normalize"]) else steps
        return partial(self._plan, steps)

    def _plan(self, steps: Sequence[Any], text: str) -> Plan[Embedding]:
        notes, text = Notes(), (self._modules.prompt + checked(text)).strip()
        ids = self._split(text.lower() if self._modules.lower_case else text, notes).ids
        room = self._limit - self.tokenizer.frame_size(1)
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

    def _read(
        self, ids: Tensor, layout: Packed, segments: Tensor | None, units: Sequence[EncoderInput]
    ) -> list[Numbers]:
        body = self.model.encoder if isinstance(self.model, EncoderDecoder) else self.model
        hidden = body(ids, tgt_mask=layout) if isinstance(body, Decoder) else body(ids, layout)
        return [
            numpy.concatenate([POOLINGS[mode](states) for mode in self._modules.pooling])
            for states in numpy.split(numbers(hidden), layout.starts[1:].tolist())
        ]
