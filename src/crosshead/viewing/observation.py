"""Makes one pass of a subject through its model, and keeps all that a view shows of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

import numpy
from torch import Tensor, nn

from ..errors import CrossheadError, some_of
from ..nn import Decoder, SequenceClassifier
from .alignment import Alignment, align, later_half
from .attribution import Removal, removals, whole_words
from .lens import Lens, last_stack
from .predictions import Prediction, prediction
from .structure import first
from .subject import Run, Subject
from .switching import attentions_of
from .tokens import Token, Word, revealed, source_words, words
from .watching import Attention, Numbers, hooking, to_numbers, watching

Chosen = Sequence[int] | None  # layers or heads. None means all.


@dataclass
class Observation:
    run: Run
    read: list[Token]
    decoded: list[Token]  # what the decoder read
    written: list[Token]
    attentions: list[Attention]
    prediction: Prediction | None
    removals: list[Removal] | None
    grounded: Numbers | None  # (queries, keys): the heads' mean, in the layer that `grounding` uses

    @property
    def first_step(self) -> int:
        """The decoder's row that chooses the first written token."""
        return max(len(self.run.prompt) - 1, 0)

    @cached_property
    def sources(self) -> list[Word]:
        return source_words(self.read, self.run.own)

    @cached_property
    def targets(self) -> list[Word]:
        """The written words, without those that only translate a frame."""
        found = words(self.written)
        if not self.is_framed:
            return found
        pieces = [word.text.casefold() for word in found]
        wanted = str(self.run.translation)
        for name, kept in self.run.kept.items():
            wanted = wanted.replace(name, kept)
        match = SequenceMatcher(None, "".join(pieces), "".join(wanted.casefold().split()), False)
        within = {at + step for at, _, size in match.get_matching_blocks() for step in range(size)}
        starts = numpy.cumsum([0, *map(len, pieces)])
        return [word for word, start in zip(found, starts, strict=False) if start in within]

    @property
    def is_framed(self) -> bool:
        return self.run.translation is not None

    def axes(self, kind: str) -> tuple[Sequence[Token], Sequence[Token]]:
        """The queries' and the keys' tokens. Someone's own model may have other rows: numbered."""
        counts = next(one for one in self.attentions if one.kind == kind).visible.shape
        queries, keys = (
            tokens if len(tokens) == count else [Token(at, f" {at}") for at in range(count)]
            for tokens, count in [
                (self.read if kind == "encoder" else self.decoded, counts[0]),
                (self.decoded if kind == "decoder" else self.read, counts[1]),
            ]
        )
        return queries, keys

    def row_labels(self, kind: str) -> list[str]:
        """Each query's token, and for a step of the output, the token that it predicts."""
        labels = [token.name for token in self.axes(kind)[0]]
        if kind != "encoder" and self.run.prompt:
            for row, token in zip(range(self.first_step, len(labels)), self.written, strict=False):
                labels[row] += f" → {token.name}"
        return labels

    def alignments(
        self, layers: Chosen = None, heads: Chosen = None, before: tuple[int, int] = (0, 0)
    ) -> list[Alignment]:
        cross = {one.layer: one for one in self.attentions if one.kind == "cross"}
        if not cross:
            return []
        chosen = (cross[layer] for layer in layers or later_half(list(cross)))
        each = [one.weights[one.heads.index(at)] for one in chosen for at in heads or one.heads]
        weights = numpy.mean(each, axis=0)[self.first_step :]
        if weights.shape != (len(self.written), len(self.read)):  # no tokens that we know of
            return []
        grounded = weights if self.grounded is None else self.grounded[self.first_step :]
        own = self.run.own or [row for word in self.sources for row in word.rows]
        return align(weights, grounded[:, own].sum(axis=1), self.sources, self.targets, before)


def observe_run(
    subject: Subject, run: Run, layers: Chosen, heads: Chosen, reread_tokens: int
) -> Observation:
    model, decoder_ids = subject.model, run.decoder_ids or run.ids
    read, written = ([*map(subject.names.token, ids)] for ids in (run.ids, run.written))
    read, written = revealed(read, run.kept), revealed(written, run.kept)
    # First, so that the last pass which someone's own hooks see is that of the whole text.
    found = None
    if reread_tokens and isinstance(model, SequenceClassifier):
        try:
            found = removals(model, run, whole_words(words(read), run), reread_tokens)
        except (RuntimeError, ValueError, IndexError):
            subject.warnings.append("This model cannot read a shorter text, so no word is marked.")
    given: dict[nn.Module, Tensor] = {}
    states: list[Tensor] = []
    grounded: list[Tensor] = []

    def keep_input(module: nn.Module, arguments: Any, named: Any, result: Any) -> None:
        given[module] = arguments[0]

    decoder, stack = first(model, Decoder), last_stack(model) if reread_tokens else None
    with watching(model, layers, heads) as attentions, hooking() as add:
        for part in (model.pooler, model.output) if isinstance(model, SequenceClassifier) else ():
            add(part, keep_input)
        if decoder:  # under some heads it reads the input itself, one token behind
            add(decoder.embeddings, keep_input)
        for layer in stack.layers if stack else ():
            add(layer, lambda *call: states.append(call[-1]))
        for one in [one for one in attentions_of(model) if one.cross][-2:][:1]:
            add(one.attend.dot_product, lambda *call: grounded.append(call[-1][1]))
        output = run.through(model)
    require_found(model, run, attentions, layers, heads)

    if decoder and decoder.embeddings in given:
        decoder_ids = given[decoder.embeddings][0].tolist()
    decoded = [*map(subject.names.token, decoder_ids)]
    if run.prompt:
        decoded[len(run.prompt) :] = written[:-1]
    made = prediction(subject, run, (read, written), output, given, Lens(model, states))
    mean = to_numbers(grounded[0][0]).mean(axis=0) if grounded else None
    return Observation(run, read, decoded, written, attentions, made, found, mean)


def require_found(
    model: nn.Module, run: Run, attentions: list[Attention], layers: Chosen, heads: Chosen
) -> None:
    if not attentions and layers is None and heads is None:
        raise CrossheadError(
            "The model ran no crosshead.nn.MultiHeadAttention, so none can be shown."
        )
    found = {one.layer for one in attentions}, {head for one in attentions for head in one.heads}
    if not (found[0] >= set(layers or ()) and found[1] >= set(heads or ()) and attentions):
        with watching(model, None, None) as attentions:  # to say what there is
            run.through(model)
    require_among("layer", layers or (), sorted({one.layer for one in attentions}))
    require_among("head", heads or (), sorted({head for one in attentions for head in one.heads}))
    if not all(numpy.isfinite(one.weights).all() for one in attentions):
        raise CrossheadError("The model's attention is not finite. Download or train it again.")


def require_among(what: str, wanted: Iterable[int], there: Iterable[int]) -> None:
    if missing := sorted(set(wanted) - set(there)):
        raise CrossheadError(f"There is no {what} {missing[0]}, only {some_of(there, 32)}.")
