"""Classification of a text or a pair: one label, several, a number, or labels never trained on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Unpack

import numpy
from torch import Tensor, nn

from ..checkpoints.checkpoint import Checkpoint
from ..declarations.classify import (
    CLASSIFY,
    ENTAILMENT_MODEL,
    NO_VALUE,
    TEMPLATE,
    Classification,
    ClassifyOptions,
)
from ..errors import OptionError, some_of
from ..nn import Packed, SequenceClassifier
from ..text.characters import Composed, checked, is_blank
from ..text.tokenizer import Text, parts_of
from .encoder_task import EncoderInput, EncoderTask, Numbers, numbers, sigmoid, softmax
from .framing import text_windows
from .notes import EMPTY, Notes
from .novelty import UNFAMILIAR, read_known_texts
from .plans import Plan


class Output(NamedTuple):
    logits: Numbers
    vector: Any = None  # the pooled one, where novelty needs it


class Classifier(EncoderTask[Classification]):
    """The `classify` task. An input is a text, or a tuple of two."""

    declaration, head = CLASSIFY, SequenceClassifier
    model: SequenceClassifier

    @classmethod
    def class_for(cls, checkpoint: Checkpoint) -> "type[Classifier]":
        """A chat model has no classifier's head, and is asked in words."""
        from .instructed_classify import InstructedClassifier

        return InstructedClassifier if checkpoint.has_chat_template else cls

    @classmethod
    def also_suits(cls, checkpoint: Checkpoint) -> bool:
        """Any chat model can choose among labels."""
        return checkpoint.has_chat_template

    @property
    def takes_labels(self) -> bool:
        """Whether the model can score labels that it was not trained on."""
        return bool(self.entailment_outputs)

    @property
    def entailment_outputs(self) -> tuple[int, int] | None:
        """Which outputs say that a claim follows and that it does not, if the model has such."""
        names = [label.lower() for label in self.model.labels]
        yes = [index for index, name in enumerate(names) if name.startswith("entail")]
        no = [index for index, name in enumerate(names) if name.startswith(("contra", "no"))]
        return (yes[0], no[0]) if yes and no else None

    def _to_check(self, defaults: dict[str, Any]) -> dict[str, Any]:
        return {"labels": ["any"], **defaults} if "template" in defaults else defaults

    def _load(self) -> nn.Module:
        self._known_texts = read_known_texts(self.checkpoint)
        return super()._load()

    def _planner(
        self, **options: Unpack[ClassifyOptions]
    ) -> Callable[[Text], Plan[Classification]]:
        plan, least = self._scorer(options), options.get("min_score")
        return plan if least is None else lambda text: if_sure(plan(text), least)

    def _scorer(self, options: ClassifyOptions) -> Callable[[Text], Plan[Classification]]:
        several = bool(options.get("multi_label", self.model.problem == "multi_label"))
        labels, template = options.get("labels"), options.get("template", TEMPLATE) or ""
        if not labels:
            if "template" in options:
                raise OptionError("{template} is for labels of your own. Give {labels} too.")
            return partial(self._plan, several)
        if "{}" not in template:
            raise OptionError('{template} needs {{}} for the label, as in "This is about {{}}."')
        if not self.entailment_outputs:
            raise OptionError(
                "{labels} need an entailment model, such as {}, or a chat model. {} knows only {}.",
                *(ENTAILMENT_MODEL, self.checkpoint.name, some_of(self.model.labels)),
            )
        claims = {label: self._ids(template.replace("{}", label)) for label in labels}
        return partial(
            self._zero_shot, claims, self.entailment_outputs, several or len(labels) == 1
        )

    def _plan(self, several: bool, text: Text) -> Plan[Classification]:
        notes, parts = Notes(), parts_of(text)
        if is_blank(parts[0]):
            return unlabelled(several, NO_VALUE if len(self.model.labels) == 1 else EMPTY)
        outputs, joined = yield from self._read(several, parts, notes)
        single = len(joined) == 1
        chances = sigmoid(joined) if several or single else softmax(joined)
        if self.model.problem == "regression" and not single:  # several numbers, and no chances
            chances = joined
        value = float(joined[0]) if single else None
        if self._known_texts is None:
            return ranked(self.model.labels, chances, several, notes, value)
        vector = numpy.mean([output.vector for output in outputs], axis=0)
        novelty = self._known_texts.novelty(vector, int(joined.argmax()), float(chances.max()))
        if novelty > UNFAMILIAR:
            notes.warn("The text is unlike those that the model was trained on. Check the result.")
        result = ranked(self.model.labels, chances, several, notes, value)
        return replace(result, novelty=novelty, needs_review=novelty > UNFAMILIAR)

    def plan_logits(self, text: Text) -> Plan[Classification]:
        """A plan whose scores are the head's outputs as they are."""
        notes, several = Notes(), self.model.problem == "multi_label"
        _, joined = yield from self._read(several, parts_of(text), notes)
        return ranked(self.model.labels, joined, False, notes)

    def _read(
        self, several: bool, parts: Sequence[str], notes: Notes
    ) -> Plan[tuple[list[Output], Numbers]]:
        """Each window's output, and the logits of the whole."""
        outputs = yield self._windows([self._ids(part, notes) for part in parts], notes)
        logits = numpy.stack([output.logits for output in outputs])
        # A label, or a match with a query, holds if it holds anywhere in the text.
        anywhere = several or (logits.shape[1] == 1 and len(parts) == 2)
        return outputs, logits.max(axis=0) if anywhere else logits.mean(axis=0)

    def _zero_shot(
        self, claims: dict[str, list[int]], yes_and_no: tuple[int, int], several: bool, text: str
    ) -> Plan[Classification]:
        """Ask how strongly the text entails a claim about each label."""
        if is_blank(checked(text)):
            return unlabelled(several)
        notes = Notes()
        premise = self._ids(text, notes)
        each = [self._windows([premise, claim], notes) for claim in claims.values()]
        outputs = iter((yield [unit for units in each for unit in units]))
        logits = [numpy.stack([next(outputs).logits for _ in units]) for units in each]
        yes, no = yes_and_no
        if several:
            chances = sigmoid(numpy.array([(one[:, yes] - one[:, no]).max() for one in logits]))
        else:
            chances = softmax(numpy.array([one[:, yes].mean() for one in logits]))
        return ranked(list(claims), chances, several, notes)

    def _ids(self, text: str, notes: Notes | None = None) -> list[int]:
        return self.tokenize(Composed(checked(text)).text, notes).ids

    def _windows(self, texts: list[list[int]], notes: Notes) -> list[EncoderInput]:
        return list(map(EncoderInput, text_windows(self.tokenizer, self.max_tokens, texts, notes)))

    def _forward(
        self, ids: Tensor, layout: Packed, segments: Tensor | None, units: Sequence[EncoderInput]
    ) -> list[Output]:
        if self._known_texts is None:
            return list(map(Output, numbers(self.model(ids, layout, segments))))
        pooled = self.model.pooled(ids, layout, segments)
        return list(map(Output, numbers(self.model.classify(pooled)), numbers(pooled)))


def if_sure(plan: Plan[Classification], least: float) -> Plan[Classification]:
    """The plan's result, without the labels that score less than `least`."""
    result = yield from plan
    if result.label is None:
        return result
    sure = [label for label, score in result.scores.items() if score >= least]
    given = sure[:1] if result.labels is None else sure
    return replace(
        result,
        label=sure[0] if sure else None,
        labels=None if result.labels is None else sure,
        needs_review=result.needs_review or not sure,
        **runner_up(result.scores, given),
    )


def runner_up(scores: Mapping[str, float], given: Sequence[str]) -> dict[str, Any]:
    """The fields for the best of the other labels. Those given lead `scores`."""
    label, score = next(islice(scores.items(), len(given), None), (None, None))
    return {"runner_up": label, "runner_up_score": score}


def unlabelled(several: bool, warning: str = EMPTY) -> Classification:
    """The result for a blank text, which a model would label as surely as any other."""
    labels: list[str] | None = [] if several else None
    return Classification(label=None, score=0.0, scores={}, labels=labels, warnings=[warning])


def ranked(
    labels: Sequence[str], chances: Numbers, several: bool, notes: Notes, value: float | None = None
) -> Classification:
    pairs = sorted(zip(labels, chances.tolist(), strict=True), key=lambda pair: -pair[1])
    scores: dict[str, float] = {}
    for label, chance in pairs:  # some checkpoints give two outputs one name
        scores.setdefault(label, chance)
    given = [label for label in scores if scores[label] > 0.5] if several else [pairs[0][0]]
    return Classification(
        label=pairs[0][0],
        score=pairs[0][1],
        scores=scores,
        labels=given if several else None,
        value=value,
        **runner_up(scores, given),
        **notes.fields(),
    )
