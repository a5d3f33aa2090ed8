"""Classifies with a chat model, by how likely it is to answer with each label."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy
import torch
from torch import nn

from ..declarations.classify import Classification, ClassifyOptions
from ..errors import CrossheadError, OptionError
from ..nn import LanguageModel
from ..nn.pooling import packed_rows
from ..runtime.batching import batches, end_to_end, token_budget
from ..runtime.decoder_cache import DecoderCache, unread_ends
from ..runtime.decoding import prefix_slots
from ..text.characters import Composed, checked, is_blank
from ..text.framings import capitalised
from ..text.tokenizer import Text, Tokens
from .classify import Classifier, ranked, unlabelled
from .encoder_task import Numbers, numbers, sigmoid, softmax
from .instructions import chat_template, fitted_prompt, from_user
from .likelihood import PROJECTED_ROWS
from .notes import Notes
from .plans import Plan

WHICH = '"{text}"\n\nClassify this text as one of: {labels}.'
WHETHER = "Text: {text}\n\n{claim} Is that true? Answer yes or no."
CLAIM = "The text is about {}."
# A small model that is left to itself begins with a sentence, and not with the label.
BEGUN, ENDED = 'This text is best classified as "', '"'
# A model favours some labels whatever the text. What it says of this one is taken off each score.
NEUTRAL = "N/A"


class Question(NamedTuple):
    tokens: Tokens  # the prompt
    answers: tuple[tuple[int, ...], ...]
    neutral: tuple[int, ...] = ()  # the prompt for `NEUTRAL`, if its scores are wanted too


class InstructedClassifier(Classifier):
    """The `classify` task on a chat model. It needs `labels`, and an input is a text."""

    entailment_outputs = None
    takes_labels = True

    def _load(self) -> nn.Module:
        self._template = chat_template(self)
        # Not by the bound method, whose cycle would keep the model until a collection.
        own: Any = weakref.proxy(self)
        self._neutral_scores = lru_cache(maxsize=64)(partial(InstructedClassifier._scores_of, own))
        return self.checkpoint.model(LanguageModel, self.runtime.convert)

    def _to_check(self, defaults: dict[str, Any]) -> dict[str, Any]:
        return {"labels": ["any"], **defaults}

    def _scorer(self, options: ClassifyOptions) -> Callable[[Text], Plan[Classification]]:
        if not (labels := options.get("labels")):
            raise OptionError("{} is a chat model, so it needs {labels}.", self.checkpoint.name)
        if options.get("multi_label") or len(labels) == 1:
            return partial(self._each_label, labels, options.get("template") or CLAIM)
        if "template" in options:
            raise OptionError("A chat model takes a {template} only with {multi_label:True}.")
        answers = [self._spellings(label, ENDED) for label in labels]
        asked = partial(WHICH.format, labels=", ".join(labels))
        neutral = tuple(self._question(asked, BEGUN, answers, NEUTRAL, Notes()).tokens.ids)

        def plan(text: Any) -> Plan[Classification]:
            if is_blank(text := one_text(text)):
                return unlabelled(False)
            notes = Notes()
            question = self._question(asked, BEGUN, answers, text, notes)
            (scores,) = yield [question._replace(neutral=neutral)]
            own, usual = (summed(one, answers) for one in scores)
            return ranked(labels, softmax(own - usual), False, notes)

        return plan

    def _each_label(self, labels: Sequence[str], claim: str, text: Any) -> Plan[Classification]:
        if is_blank(text := one_text(text)):
            return unlabelled(True)
        notes, answers = Notes(), [self._spellings(word) for word in ("yes", "no")]
        asked = (partial(WHETHER.format, claim=claim.replace("{}", label)) for label in labels)
        outputs = yield [self._question(one, "", answers, text, notes) for one in asked]
        yes, no = numpy.stack([summed(scores, answers) for scores in outputs]).T
        return ranked(labels, sigmoid(yes - no), True, notes)

    def _spellings(self, label: str, ending: str = "") -> list[list[int]]:
        """The label's tokens as it is written, and with a capital."""
        spellings = dict.fromkeys((label, capitalised(label)))
        return [self._known(self._template.plain_ids(one + ending)) for one in spellings]

    def _question(
        self,
        instruction: Callable[..., str],
        begun: str,
        answers: list[list[list[int]]],
        text: str,
        notes: Notes,
    ) -> Question:
        def prompt(text: str) -> list[int]:
            return self._template.prompt(from_user(instruction(text=text)), False, begun)

        every = tuple(tuple(spelling) for label in answers for spelling in label)
        return Question(
            Tokens(fitted_prompt(self, prompt, text, max(map(len, every)), notes), []), every
        )

    def run(self, units: Sequence[Any]) -> Iterator[tuple[int, Numbers]]:
        """Each answer's log-probability and, in a second row, that after any neutral prompt."""
        for index, scores in self._scored(units):
            if neutral := units[index].neutral:
                scores = numpy.stack([scores, self._neutral_scores(neutral, units[index].answers)])
            yield index, scores

    def _scores_of(self, prompt: tuple[int, ...], answers: tuple[tuple[int, ...], ...]) -> Numbers:
        return next(self._scored([Question(Tokens(list(prompt), []), answers)]))[1]

    def _scored(self, units: Sequence[Question]) -> Iterator[tuple[int, Numbers]]:
        """A question's answers share its prompt's cache, and prompts share their beginnings."""
        model: Any = self.model
        budget = prefix_slots(model, self.runtime)
        cache = DecoderCache(budget)
        for batch in batches([len(one.tokens.ids) for one in units], token_budget(self.device)):
            self.runtime.pace()
            chosen, cache = [units[index] for index in batch], cache if budget else DecoderCache()
            prompts = [one.tokens.ids for one in chosen]
            cache.select([])
            layout = cache.begin([], prompts)
            unread = end_to_end(unread_ends(prompts, layout), self.device)
            last = model.body(unread, tgt_mask=layout)[packed_rows(layout, "last")]
            owners = [row for row, one in enumerate(chosen) for _ in one.answers]
            answers = [answer for one in chosen for answer in one.answers]
            scores = self._scores(last, owners, [answer[0] for answer in answers])

            cache.select(owners)
            layout = cache.extend([len(answer) - 1 for answer in answers])
            if targets := [token for answer in answers for token in answer[1:]]:
                read = end_to_end([answer[:-1] for answer in answers], self.device)
                later = self._scores(
                    model.body(read, tgt_mask=layout), range(len(targets)), targets
                )
                numpy.add.at(scores, layout.owners.numpy(), later)
            ends = numpy.cumsum([len(one.answers) for one in chosen])
            yield from zip(batch, numpy.split(scores, ends[:-1]), strict=True)

    def _scores(self, hidden: torch.Tensor, rows: Sequence[int], tokens: Sequence[int]) -> Numbers:
        """The log-probability that each of these rows gives its token."""
        model: Any = self.model
        places, wanted, scores = numpy.array(rows), numpy.array(tokens), numpy.zeros(len(tokens))
        for start in range(0, len(hidden), PROJECTED_ROWS):
            logits = model.project(hidden[start : start + PROJECTED_ROWS]).float()
            own = (places >= start) & (places < start + PROJECTED_ROWS)
            normalisers = numpy.array(self.runtime.ranker.normalisers(logits))[places[own] - start]
            scores[own] = numbers(logits[places[own] - start, wanted[own]]) - normalisers
        return scores


def one_text(given: object) -> str:
    if isinstance(given, tuple):
        raise CrossheadError("A chat model classifies single texts, and not pairs.")
    return Composed(checked(given)).text


def summed(scores: Numbers, answers: list[list[list[int]]]) -> Numbers:
    """Each label's log-probability, over all its spellings."""
    starts = numpy.cumsum([0, *map(len, answers[:-1])])
    return numpy.logaddexp.reduceat(scores, starts)
