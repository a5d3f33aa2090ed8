"""Classification and regression: one label, several or a number, for a text or a pair."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from statistics import fmean, pstdev
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ...checkpoints.manifest import MANIFEST
from ...checkpoints.saving import Contents
from ...checkpoints.sentence_modules import Dense, SentenceModules
from ...checkpoints.sentence_saving import add_modules
from ...errors import CrossheadError, OptionError, logger, some_of
from ...evaluation import metrics
from ...evaluation.examples import Example
from ...evaluation.labels import as_number, is_list, parts
from ...nn import EncoderDecoder, SequenceClassifier
from ...tasks.framing import reading_limit, text_windows
from ...text.characters import Composed
from ...text.tokenizer import Tokenizer
from ..data.corpus import Split, rows_counted, texts_of
from ..data.labels import label_key, mention_few_with_several, problem_of, spellings
from .objective import Objective, Unit, unit

MAX_CLASSES = 20_000
UNEVEN, LOPSIDED = 2, 10  # the commonest class over the rarest: to weigh them, and to warn
HEAVIEST = 10.0  # times the commonest class's weight
MEASURES = {"one_label": "accuracy", "multi_label": "F1", "regression": None}


class Classifying(Objective):
    """A unit's target is the index of its answer: a list of classes, or of one number."""

    name = "classify"
    head = SequenceClassifier
    default_model = "sentence-transformers/all-MiniLM-L6-v2"
    own_settings = (
        *("problem", "pair_column", "label_column"),
        *("unlabelled", "balance", "wanted_precision"),
    )
    has_linear_probe = True

    def prepare(self, train: Split, valid: Split | None) -> list[set[str]]:
        cells = [example.expected for example in train.examples]
        self.problem = self.settings["problem"] or problem_of(cells, train.table.name)
        self.measure = MEASURES[self.problem]
        if self.settings["wanted_precision"] and self.problem != "one_label":
            raise OptionError("{wanted_precision} is for one label a row. Leave it out.")
        self._answers: list[Any] = []
        self.weights: Tensor | None = None  # of each class in the loss
        both = [train, *filter(None, [valid])]
        if self.problem == "regression":
            self._prepare_numbers(both)
            return super().prepare(train, valid)

        written = [[self._labels_of(split, one) for one in split.examples] for split in both]
        spelled = spellings(label for own in written[0] for label in own)
        self.labels = list(spelled.values())
        if self.problem == "multi_label" and train.skipped:
            logger.warning("To teach that no label applies to a row, write [] as its label.")
        if self.problem == "multi_label" and not self.settings["problem"]:
            mention_few_with_several(train, written[0])
        self._check_classes(train, Counter(label_key(label) for own in written[0] for label in own))
        for split, rows in zip(both, written, strict=True):
            for at, (example, own) in enumerate(zip(split.examples, rows, strict=True)):
                if new := [label for label in own if label_key(label) not in spelled]:
                    raise split.error_at(
                        example,
                        "the label {!r} is not in {}, so it cannot be learned. Mend it, or add "
                        "examples of it there.",
                        *(new[0], train.table.name),
                    )
                tidy = sorted({spelled[label_key(label)] for label in own})
                split.examples[at] = example._replace(expected=tidy)
        self._indices = {label: index for index, label in enumerate(self.labels)}
        counts = Counter(label for example in train.examples for label in example.expected)
        self.counts = torch.tensor([counts[label] for label in self.labels])
        self.weights = self.weights_for(self.counts, len(train.examples))
        self._mention_rare(train)
        return [set(example.expected) for example in train.examples]

    def weights_for(self, counts: Tensor, rows: int) -> Tensor | None:
        """The weight of each class's rows, where classes have so many.

        Equal weight for all classes would cost a rare one most of its precision, so it gets a root.
        """
        counts = counts.clamp(min=1).float()
        if not self.settings["balance"]:
            return None
        if self.problem == "multi_label":
            return ((rows - counts) / counts).clamp(min=1) ** 0.25
        if counts.max() < UNEVEN * counts.min():
            return None
        weights = (counts.max() / counts).sqrt().clamp(max=HEAVIEST)
        return weights * counts.sum() / (weights * counts).sum()

    def _mention_rare(self, train: Split) -> None:
        most, fewest = self.counts.argmax(), self.counts.argmin()
        if self.counts[most] >= LOPSIDED * self.counts[fewest]:
            done = "Rare classes get more weight" if self.settings["balance"] else "None is weighed"
            logger.warning(
                "%s is lopsided: %s of %r, and %s of %r. %s. Go by each class's scores, and not "
                "by accuracy.",
                *(train.table.name, rows_counted(int(self.counts[most])), self.labels[most]),
                *(f"{self.counts[fewest]:,}", self.labels[fewest], done),
            )

    def _labels_of(self, split: Split, example: Example) -> list[str]:
        cell = example.expected
        labels = parts(cell) if self.problem == "multi_label" or is_list(cell) else [cell]
        if self.problem == "one_label" and len(labels) != 1:
            raise split.error_at(
                example, "{} labels. Give one, or {problem:'multi_label'}.", len(labels)
            )
        return labels

    def _check_classes(self, train: Split, counts: Counter[str]) -> None:
        name, rows = train.table.name, len(train.examples)
        if len(counts) < 2:
            raise train.error_at(
                train.examples[0],
                "there is only one class, {!r}, here and in every other row. Add examples of "
                "another, or choose another {label_column}.",
                some_of(self.labels) or "none",
            )
        lone = [label for label in self.labels if counts[label_key(label)] == 1]
        if len(counts) > MAX_CLASSES or 2 * len(lone) > rows:
            raise OptionError(
                "{} has {:,} different labels in {:,} rows. Classes need several rows each, and "
                "number {:,} at most. Choose another {label_column}, or add rows.",
                *(name, len(counts), rows, MAX_CLASSES),
            )
        if lone:
            where = {
                label_key(one): row.number
                for row in train.examples
                for one in self._labels_of(train, row)
            }
            places = (f"{one!r} ({train.table.unit} {where[label_key(one)]})" for one in lone)
            logger.warning(
                "%s has just one example of %s. Mend it if it is a slip, or else add more.",
                *(name, some_of(places)),
            )

    def _prepare_numbers(self, both: Sequence[Split]) -> None:
        for split in both:
            for example in split.examples:
                try:
                    if not abs(as_number(example.expected)) < 1e30:
                        raise CrossheadError(f"{example.expected} is too large. Scale it down.")
                except CrossheadError as error:
                    raise split.error_at(example, "{}", error) from error
        numbers = [as_number(example.expected) for example in both[0].examples]
        # The model learns standard scores, so that one learning rate suits prices and ratings.
        self.counts = torch.tensor([len(numbers)])
        self.labels, self._mean, self._spread = ["value"], fmean(numbers), pstdev(numbers)
        if not self._spread:
            raise both[0].error_at(both[0].examples[0], "every row has this number. Add others.")

    def head_options(self) -> dict[str, Any]:
        own = {"labels": self.labels, "problem": self.problem}
        return own | {"bias": True} if self.problem == "regression" else own

    def finish(self, model: Any) -> None:
        if self.problem == "regression":
            model.output.weight.data *= self._spread
            model.output.bias.data = model.output.bias.data * self._spread + self._mean

    def contents(self, model: Any, tokenizer: Tokenizer) -> Contents:
        """transformers has no class that pools by mean, but sentence-transformers has the parts."""
        contents = super().contents(model, tokenizer)
        if model.pooling == "mean" and not isinstance(model.body, EncoderDecoder):
            head = Dense(model.output.weight, model.output.bias, tanh=False, residual=None)
            limit = reading_limit(model.body.config, tokenizer)
            add_modules(
                contents, SentenceModules(steps=[head], limit=limit), model.body.config.width
            )
            contents.objects[MANIFEST]["head_in_modules"] = True
        return contents

    def units(self, example: Example) -> Iterator[Unit]:
        if self.problem == "regression":
            self._answers.append([(as_number(example.expected) - self._mean) / self._spread])
        else:
            self._answers.append([self._indices[label] for label in example.expected])
        texts = [self.tokenize(Composed(text).text).ids for text in texts_of(example)]
        for tokens in text_windows(self.tokenizer, self.limit, texts, self.notes):
            yield unit(tokens, [len(self._answers) - 1])

    def outputs(self, model: Any, units: Sequence[Unit]) -> Tensor:
        return model(*self.packed(units))

    def targets(self, units: Sequence[Unit]) -> Tensor:
        answers = [self._answers[one.targets[0]] for one in units]
        if self.problem != "multi_label":
            column = torch.tensor(answers, device=self.device)
            return column if self.problem == "regression" else column[:, 0]
        multi_hot = torch.zeros(len(units), len(self.labels))
        places = [(row, one) for row, own in enumerate(answers) for one in own]
        multi_hot[[row for row, _ in places], [column for _, column in places]] = 1
        return multi_hot.to(self.device)

    def loss(self, logits: Tensor, targets: Tensor, smoothing: float, scale: float) -> Tensor:
        return self.weighted_loss(self.weights, logits, targets, smoothing, scale)

    def weighted_loss(
        self,
        weights: Tensor | None,
        logits: Tensor,
        targets: Tensor,
        smoothing: float,
        scale: float,
    ) -> Tensor:
        weights = weights if weights is None else weights.to(logits.device)
        if self.problem == "one_label" and weights is None:
            return super().loss(logits, targets, smoothing, scale)
        if self.problem == "one_label" and weights is not None:
            each = functional.cross_entropy(
                logits.float(), targets, reduction="none", label_smoothing=smoothing
            )
            return scale * (each * weights[targets]).sum()
        if self.problem == "regression":
            return scale * functional.mse_loss(logits.float(), targets, reduction="sum")
        targets = targets * (1 - smoothing) + smoothing / 2
        return scale * functional.binary_cross_entropy_with_logits(
            logits.float(), targets, reduction="sum", pos_weight=weights
        )

    def count_correct(self, logits: Tensor, targets: Tensor) -> tuple[int, int]:
        if self.problem == "one_label":
            return super().count_correct(logits, targets)
        given, right = logits > 0, targets > 0
        return 2 * int((given & right).sum()), int(given.sum() + right.sum())

    def report(self, logits: Tensor, targets: Tensor) -> metrics.Report:
        """The metrics that `evaluate` would report for these outputs."""
        if self.problem == "regression":
            values = (x[:, 0].double() * self._spread + self._mean for x in (targets, logits))
            return metrics.regression(*(side.tolist() for side in values))
        if self.problem == "one_label":
            chosen = (targets.tolist(), logits.argmax(dim=1).tolist())
            expected, predicted = ([self.labels[index] for index in side] for side in chosen)
            scores = logits.double().softmax(dim=1).amax(dim=1).tolist()
            return metrics.one_label(expected, predicted, scores, self.settings["wanted_precision"])
        ticked = ((side > 0).tolist() for side in (targets, logits))
        named = ([list(compress(self.labels, row)) for row in side] for side in ticked)
        return metrics.several_labels(*named)
