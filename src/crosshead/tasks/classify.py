"""Classification of a text or a pair: one label, several labels, or a number."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import CrossheadError
from ..nn import SequenceClassifier
from ..runtime.batching import batches, pack, token_budget
from ..text.tokenizer import Text, Tokens, parts_of
from .options import refuse_others
from .task import Plan, Result, Task


@dataclass(frozen=True, kw_only=True)
class Classification(Result):
    label: str  # the likeliest
    score: float  # its probability
    scores: dict[str, float]  # every label's, likeliest first
    labels: tuple[str, ...] | None = None  # multi-label models: all above one half
    value: float | None = None  # models with one output: that output as it is


class Classifier(Task[Classification]):
    name = "classify"
    default_model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    model: SequenceClassifier

    def _load(self) -> SequenceClassifier:
        return self._checkpoint.model(SequenceClassifier, self._runtime.convert)

    def _planner(self, **others: Any) -> Callable[[Text], Plan[Classification]]:
        refuse_others(self.name, others)
        return self._plan

    def _plan(self, text: Text) -> Plan[Classification]:
        tokens = self.tokenizer.encode(*parts_of(text), limit=self._limit)
        if not tokens.ids:
            raise CrossheadError("This model cannot classify an empty text. Leave it out.")
        self._check_ids(tokens.ids)
        (logits,) = yield [tokens]
        if not all(map(math.isfinite, logits)):
            raise CrossheadError("The model's output is not finite. Download or train it again.")

        problem = self._checkpoint.settings.get("problem_type")
        several, single = problem == "multi_label_classification", len(logits) == 1
        chances = [sigmoid(logit) for logit in logits] if several or single else softmax(logits)
        ranked = sorted(zip(self.model.labels, chances, strict=True), key=lambda pair: -pair[1])
        return Classification(
            label=ranked[0][0],
            score=ranked[0][1],
            scores=dict(ranked),
            labels=tuple(label for label, chance in ranked if chance > 0.5) if several else None,
            value=logits[0] if single else None,
            truncated=tokens.truncated,
            warnings=self._unread(tokens.truncated),
        )

    def _run(self, units: Sequence[Tokens]) -> Iterator[tuple[int, list[float]]]:
        for batch in batches([len(unit.ids) for unit in units], token_budget(self.device)):
            ids, layout, segments = pack([units[index] for index in batch], self.device)
            logits = self.model(
                ids, layout, segments if self.model.body.config.segments > 1 else None
            )
            yield from zip(batch, logits.tolist(), strict=True)


# In Python's own arithmetic, which is the same for a row whatever batch it was in.
def softmax(logits: Sequence[float]) -> list[float]:
    top = max(logits)
    weights = [math.exp(logit - top) for logit in logits]
    total = math.fsum(weights)
    return [weight / total for weight in weights]


def sigmoid(logit: float) -> float:
    return softmax([logit, 0.0])[0]
