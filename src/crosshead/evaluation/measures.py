"""Runs each task over examples, and scores what it predicts."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from ..checkpoints.checkpoint import Checkpoint
from ..data.table import Table
from ..errors import CrossheadError, InputError, OptionError, logger, some_of
from ..runtime.settings import Runtime
from ..tasks.likelihood import Scorer
from ..text.characters import is_blank
from ..text.entities import group, marks_entities
from ..text.languages import language
from ..text.sentences import sentence_spans
from . import metrics
from .examples import Example
from .labels import LabelMatcher, as_number
from .metrics import Report

ABBREVIATIONS = {"person": "PER", "location": "LOC", "organization": "ORG", "organisation": "ORG"}


class EvaluationRun:
    """Runs one task on one file's examples, naming the file's line in any error."""

    def __init__(self, task: Any, table: Table, examples: Sequence[Example]) -> None:
        self.task, self.table, self.examples = task, table, with_text(task.name, examples)
        self.truncated = 0

    def expected(self, convert: Callable[[Any], Any] = lambda expected: expected) -> list[Any]:
        converted = []
        for example in self.examples:
            try:
                converted.append(convert(example.expected))
            except CrossheadError as error:
                raise error.at(self.table.place(example.number)) from error
        return converted

    def predict(
        self, keep: Callable[[Any], Any], part: int | None = None, **options: Any
    ) -> list[Any]:
        """Run the task, and return `keep` of each result. `part` picks one text of each pair."""
        inputs = [one.input if part is None else one.input[part] for one in self.examples]
        kept = []
        try:
            for result in self.task.iterate(inputs, **options):
                kept.append(keep(result))
                self.truncated += result.truncated
        except InputError as error:
            place = self.table.place(self.examples[error.index].number)
            raise error.problem.at(place) from error
        return kept


def with_text(task: str, examples: Sequence[Example]) -> list[Example]:
    """Without the blank examples, in the tasks that give them no result to score."""

    def needed(given: Any) -> Sequence[str]:
        parts = given if isinstance(given, tuple) else (given,)
        return {"classify": parts[:1], "answer": parts}.get(task, ())

    kept = [one for one in examples if not any(map(is_blank, needed(one.input)))]
    if not kept:
        raise OptionError("No row has both a text and a right answer. Check {column}.")
    return kept


def allows_several(task: Any) -> bool:
    trained = getattr(task.model, "problem", None) == "multi_label"
    lone = len(task.defaults.get("labels", ())) == 1
    return lone or task.defaults.get("multi_label", trained)


def classify(run: EvaluationRun) -> Report:
    model, own = run.task.model, run.task.defaults.get("labels")
    if own is None and not hasattr(model, "labels"):
        raise OptionError("A chat model has no labels of its own. Give {labels}.")
    matcher = LabelMatcher(own or model.labels)
    if own is None and len(model.labels) == 1:
        return metrics.regression(run.expected(as_number), run.predict(attrgetter("value")))
    if allows_several(run.task):
        expected = run.expected(matcher.several)
        return metrics.several_labels(expected, run.predict(attrgetter("labels")))
    return metrics.one_label(run.expected(matcher.one), run.predict(attrgetter("label")))


def tag(run: EvaluationRun) -> Report:
    labels = run.task.model.labels
    matcher = LabelMatcher(labels)
    tags = run.expected(lambda own: [matcher.one(tag) if tag.isdecimal() else tag for tag in own])
    entities = marks_entities(labels)
    offered = {label for tag in labels for label, _ in group([tag], entities)}
    spelled = {long: short for long, short in ABBREVIATIONS.items() if short in offered}
    spelled |= {label.casefold(): label for label in offered}

    def spans(own: list[str], example: Example) -> Iterator[tuple[str, tuple[int, int]]]:
        for label, words in group(own, entities):
            start, end = example.input.bounds[words[0]][0], example.input.bounds[words[-1]][1]
            yield spelled.get(label.casefold(), label), (start, end)

    expected = [list(spans(*pair)) for pair in zip(tags, run.examples, strict=True)]
    if strange := sorted({label for own in expected for label, _ in own} - offered):
        logger.warning(
            "The model never predicts %s, so those count as misses. It knows %s.",
            some_of(strange, 12),
            some_of(sorted(offered), 12),
        )
    predicted = run.predict(
        lambda result: [(one.label, (one.start, one.end)) for one in result.entities],
        redact=False,
    )
    report = metrics.matches(expected, predicted)
    return report if entities else {"accuracy": report["recall"], **report}


def answer(run: EvaluationRun) -> Report:
    return metrics.answers(run.expected(), run.predict(attrgetter("answer")))


def translate(run: EvaluationRun) -> Report:
    code = language(target).code if (target := run.task.defaults.get("target")) else ""
    return metrics.translations(run.expected(), run.predict(attrgetter("text")), code)


def summarize(run: EvaluationRun) -> Report:
    if not any(re.search("[A-Za-z]{2}", summary) for summary in run.expected()):
        raise CrossheadError(
            "ROUGE reads only the Latin alphabet. Score these summaries another way."
        )

    def lines(text: str) -> str:
        return "\n".join(text[start:end].strip() for start, end in sentence_spans(text, "en"))

    return metrics.summaries(run.expected(lines), run.predict(lambda one: lines(one.text)))


def generate(run: EvaluationRun) -> Report:
    """Score each prompt's completion against the expected one, with no sampling."""
    expected = run.expected()
    written = run.predict(lambda result: result.text.strip(), temperature=0)
    exact = [one == other for one, other in zip(expected, written, strict=True)]
    return {"exact_match": metrics.share(exact), **metrics.translations(expected, written)}


def embed(run: EvaluationRun) -> Report:
    """How well the cosine of a pair's vectors follows its given similarity."""
    import numpy

    if not isinstance(run.examples[0].input, tuple):
        raise OptionError("embed is scored on pairs of texts. Give {column} and {pair_column}.")
    numbers = run.expected(as_number)
    vectors = (run.predict(lambda result: numpy.float32(result.vector), part) for part in (0, 1))
    first, second = map(numpy.stack, vectors)
    lengths = numpy.linalg.norm(first, axis=1) * numpy.linalg.norm(second, axis=1)
    return metrics.correlation(numbers, ((first * second).sum(axis=1) / lengths).tolist())


def perplexity(run: EvaluationRun) -> Report:
    results = run.predict(lambda result: result)
    tokens = sum(result.tokens for result in results)
    if not tokens:
        raise CrossheadError(f"{run.table.name} has too little text to score. Give it more.")
    loss = -math.fsum(result.log_probability for result in results) / tokens
    return {"perplexity": math.exp(loss), "tokens": tokens}


def load_scorer(model: Any, **settings: Any) -> Scorer:
    return Scorer(Checkpoint(model), Runtime(**settings), {})
