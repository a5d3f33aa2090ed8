"""Classification of a text or a pair: one label, several, a number, or labels never trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy
from torch import Tensor

from ..errors import CrossheadError, some_of
from ..nn import Packed, SequenceClassifier
from ..text.tokenizer import Text, checked, parts_of
from .encoder_task import EncoderInput, EncoderTask, Numbers, numbers, sigmoid, softmax
from .framing import text_windows
from .notes import Notes, Result
from .options import flag
from .plans import Plan

ENTAILMENT_MODEL = "facebook/bart-large-mnli"
TEMPLATE = "This example is {}."
MAX_LABELS = 1000  # each costs a pass over the text


@dataclass(frozen=True, kw_only=True)
class Classification(Result):
    label: str  # the likeliest
    score: float  # its probability
    scores: dict[str, float]  # every label's, likeliest first
    labels: list[str] | None = None  # where several may apply: all above one half
    value: float | None = None  # of a model with one output: that output as it is


class Classifier(EncoderTask[Classification]):
    name = "classify"
    options = ("labels", "template", "multi_label")
    model: SequenceClassifier

    @staticmethod
    def default_model(labels: object = None, **others: Any) -> str:
        sentiment = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
        return sentiment if labels is None else ENTAILMENT_MODEL

    def _load(self) -> SequenceClassifier:
        return self._checkpoint.model(SequenceClassifier, self._runtime.convert)

    def _to_check(self, defaults: dict[str, Any]) -> dict[str, Any]:
        return {"labels": ["any"], **defaults} if "template" in defaults else defaults

    def _planner(self, **options: Any) -> Callable[[Text], Plan[Classification]]:
        trained = self.model.problem == "multi_label"
        several = flag("multi_label", options.get("multi_label", trained))
        if "labels" not in options:
            if "template" in options:
                raise CrossheadError("A template is for labels of your own. Give labels too.")
            return partial(self._plan, several)
        labels, template = (
            own_labels(options["labels"]),
            options.get("template", TEMPLATE),
        )
        if "{}" not in checked(template):
            raise CrossheadError('The template needs {} for the label, as in "This is about {}."')
        claims = {label: self._split(template.replace("{}", label)).ids for label in labels}
        return partial(self._zero_shot, claims, self._verdicts(), several or len(labels) == 1)

    def _plan(self, several: bool, text: Text) -> Plan[Classification]:
        notes = Notes()
        texts = [self._split(part, notes).ids for part in parts_of(text)]
        logits = numpy.stack((yield self._windows(texts, notes)))
        single = logits.shape[1] == 1
        # A label, or a match with a query, holds if it holds anywhere in the text.
        anywhere = several or (single and len(texts) == 2)
        joined = logits.max(axis=0) if anywhere else logits.mean(axis=0)
        chances = sigmoid(joined) if several or single else softmax(joined)
        if self.model.problem == "regression" and not single:  # several numbers, and no chances
            chances = joined
        value = float(joined[0]) if single else None
        return ranked(self.model.labels, chances, several, notes, value)

    def _zero_shot(
        self, claims: dict[str, list[int]], verdicts: tuple[int, int], several: bool, text: str
    ) -> Plan[Classification]:
        """Ask how strongly the text entails a claim about each label."""
        notes = Notes()
        premise = self._split(text, notes).ids
        each = [self._windows([premise, claim], notes) for claim in claims.values()]
        outputs = iter((yield [unit for units in each for unit in units]))
        logits = [numpy.stack([next(outputs) for _ in units]) for units in each]
        yes, no = verdicts
        if several:
            chances = sigmoid(numpy.array([(one[:, yes] - one[:, no]).max() for one in logits]))
        else:
            chances = softmax(numpy.array([one[:, yes].mean() for one in logits]))
        return ranked(list(claims), chances, several, notes)

    def _verdicts(self) -> tuple[int, int]:
        """Which outputs say that a claim follows, and that it does not."""
        names = [label.lower() for label in self.model.labels]
        yes = [index for index, name in enumerate(names) if name.startswith("entail")]
        no = [index for index, name in enumerate(names) if name.startswith(("contra", "no"))]
        if not yes or not no:
            raise CrossheadError(
                f"Labels of your own need an entailment model, such as {ENTAILMENT_MODEL}. "
                f"{self._checkpoint.name} knows only {some_of(self.model.labels)}."
            )
        return yes[0], no[0]

    def _windows(self, texts: list[list[int]], notes: Notes) -> list[EncoderInput]:
        return list(map(EncoderInput, text_windows(self.tokenizer, self._limit, texts, notes)))

    def _read(
        self, ids: Tensor, layout: Packed, segments: Tensor | None, units: Sequence[EncoderInput]
    ) -> list[Numbers]:
        return list(numbers(self.model(ids, layout, segments)))


def own_labels(labels: object) -> list[str]:
    listed = labels.split(",") if isinstance(labels, str) else labels
    if not isinstance(listed, list | tuple):
        raise CrossheadError(f"labels is a list of names, not {type(labels).__name__}.")
    names = list(
        dict.fromkeys(checked(label).strip() for label in listed if checked(label).strip())
    )
    if not 1 <= len(names) <= MAX_LABELS:
        raise CrossheadError(f"Give from 1 to {MAX_LABELS:,} labels, not {len(names):,}.")
    return names


def ranked(
    labels: Sequence[str], chances: Numbers, several: bool, notes: Notes, value: float | None = None
) -> Classification:
    pairs = sorted(zip(labels, chances.tolist(), strict=True), key=lambda pair: -pair[1])
    scores: dict[str, float] = {}
    for label, chance in pairs:  # some checkpoints give two outputs one name
        scores.setdefault(label, chance)
    return Classification(
        label=pairs[0][0],
        score=pairs[0][1],
        scores=scores,
        labels=[label for label in scores if scores[label] > 0.5] if several else None,
        value=value,
        **notes.fields(),
    )
