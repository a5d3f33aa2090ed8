"""One vector for each text, made as its sentence-transformers checkpoint declares."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import numpy
from torch import Tensor

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.sentence_modules import Dense
from ..declarations.embed import EMBED, Embedding, EmbedOptions
from ..errors import OptionError, some_of
from ..nn import Decoder, Encoder, EncoderDecoder, LanguageModel, Packed
from ..nn.stacks import Body
from ..text.characters import checked
from ..text.tokenizer import Tokens
from .encoder_task import EncoderInput, EncoderTask, Numbers, numbers
from .framing import filled
from .notes import EMPTY, Notes
from .plans import Plan, settled
from .retrieval_prompts import retrieval_prompts

# Each takes (tokens, width), and the first token that counts.
POOLINGS: dict[str, Callable[[Numbers, int], Numbers]] = {
    "cls": lambda states, first: states[first],
    "max": lambda states, first: states[first:].max(axis=0),
    "mean": lambda states, first: states[first:].mean(axis=0),
    "mean_sqrt_len_tokens": lambda states, first: (
        states[first:].sum(axis=0) / (len(states) - first) ** 0.5
    ),
    "weightedmean": lambda states, first: numpy.average(
        states[first:], 0, numpy.arange(first, len(states)) + 1
    ),
    "lasttoken": lambda states, first: states[-1],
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
        query, passage = retrieval_prompts(self.checkpoint)
        usual = {"query": query, "document": passage, "passage": passage}
        self.prompts = usual | self._modules.prompts
        self.pooling = self._modules.pooling
        if self._modules.limit:
            self.max_tokens = min(self._modules.limit, self.checkpoint.config.max_positions)
        return self.checkpoint.body(self.runtime.convert)

    def prompt_for(self, options: Mapping[str, Any]) -> str:
        """The text that goes before each input, under these options."""
        prompt, name = options.get("prompt"), options.get("prompt_name")
        if name is not None and prompt is not None:
            raise OptionError("Give {prompt} or {prompt_name}, not both.")
        if name is not None and name not in self.prompts:
            raise OptionError(
                "{} has no prompt named {!r}. It has {}. Give the text itself as {prompt}.",
                *(self.checkpoint.name, name, some_of(self.prompts, 20)),
            )
        if name is not None:
            return self.prompts[name]
        return self._modules.prompt if prompt is None else prompt

    def _planner(self, **options: Unpack[EmbedOptions]) -> Callable[[str], Plan[Embedding]]:
        modules, config = self._modules, self.checkpoint.config
        prompt, steps = self.prompt_for(options), modules.steps
        widths = [config.width * len(modules.pooling), *(len(one.weight) for one in steps if one)]
        if (dimensions := options.get("dimensions")) and dimensions > widths[-1]:
            raise OptionError("{dimensions} is at most {} for this model.", widths[-1])
        declared = bool(steps) and steps[-1] is None
        normalize = options.get("normalize", declared)
        if modules.dimensions and not options.keys() & {"dimensions", "normalize"}:
            normalize = False  # as in sentence-transformers, truncate_dim is the very last step
        elif declared:
            steps = steps[:-1]
        return partial(self._plan, prompt, steps, dimensions or modules.dimensions, bool(normalize))

    def _plan(
        self,
        prompt: str,
        steps: Sequence[Dense | None],
        dimensions: int | None,
        normalize: bool,
        text: str | Tokens,
    ) -> Plan[Embedding]:
        notes = Notes()
        if isinstance(text, Tokens):  # from the server, which has checked them; with no frame
            ids = self._ids(prompt.strip(), None) + text.ids
        else:
            ids = self._ids((prompt + checked(text)).strip(), notes)
        room = self.max_tokens - self.tokenizer.frame_size(1)
        notes.cut(len(ids), room, "the text")
        tokens = filled(self.tokenizer, self.tokenizer.frame(ids[:room]))
        skipped = 0
        if prompt and not self._modules.pools_prompt:
            skipped = self.tokenizer.opening_size() + len(self._ids(prompt.lstrip(), None))
        (vector,) = yield [EncoderInput(tokens, detail=min(skipped, len(tokens.ids) - 1))]
        for dense in steps:
            vector = unit_length(vector) if dense is None else through(dense, vector)
        vector = unit_length(vector[:dimensions]) if normalize else vector[:dimensions]
        return Embedding(vector=vector.astype(numpy.float32).tolist(), **notes.fields())

    def _missing(self, plan: Callable[[Any], Plan[Embedding]]) -> Plan[Embedding]:
        return settled(Embedding(vector=[], warnings=[EMPTY]))

    def _ids(self, text: str, notes: Notes | None) -> list[int]:
        return self.tokenize(text.lower() if self._modules.lower_case else text, notes).ids

    def _forward(
        self, ids: Tensor, layout: Packed, segments: Tensor | None, units: Sequence[EncoderInput]
    ) -> list[Numbers]:
        body = self.model.encoder if isinstance(self.model, EncoderDecoder) else self.model
        hidden = body(ids, tgt_mask=layout) if isinstance(body, Decoder) else body(ids, layout)
        each = numpy.split(numbers(hidden), layout.starts[1:].tolist())
        return [
            numpy.concatenate(
                [POOLINGS[mode](states, unit.detail) for mode in self._modules.pooling]
            )
            for states, unit in zip(each, units, strict=True)
        ]


def unit_length(vector: Numbers) -> Numbers:
    return vector / max(numpy.square(vector).sum() ** 0.5, 1e-12)


def through(dense: Dense, vector: Numbers) -> Numbers:
    output = (numbers(dense.weight) * vector).sum(axis=1)
    output = output if dense.bias is None else output + numbers(dense.bias)
    output = numpy.tanh(output) if dense.tanh else output
    return (
        output
        if dense.residual is None
        else output + (numbers(dense.residual) * vector).sum(axis=1)
    )
