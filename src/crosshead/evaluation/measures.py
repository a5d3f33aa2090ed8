"""Runs each task over examples, and scores what it predicts."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import torch

from ..checkpoints.checkpoint import Checkpoint
from ..data.table import Table
from ..declarations.declaration import CallOptions
from ..errors import CrossheadError, InputError, OptionError, OptionName, logger, some_of
from ..options import options_of
from ..runtime.settings import Runtime
from ..tasks.likelihood import Scorer
from ..tasks.loading import load
from ..tasks.nearest import nearest
from ..tasks.retrieval_prompts import retrieval_prompts
from ..text.characters import is_blank
from ..text.entities import group, marks_entities
from ..text.languages import language
from ..text.sentences import sentence_spans
from . import metrics
from .chat_examples import messages_of
from .examples import Example
from .labels import LabelMatcher, as_number
from .metrics import Report
from .pair_examples import NO_SCORE

ABBREVIATIONS = {"person": "PER", "location": "LOC", "organization": "ORG", "organisation": "ORG"}


class EvaluationRun:
    """Runs one task on one file's examples, naming the file's line in any error."""

    def __init__(
        self,
        task: Any,
        table: Table,
        examples: Sequence[Example],
        wanted_precision: float | None = None,
        keeps_results: bool = False,
    ) -> None:
        self.task, self.table, self.examples = task, table, with_text(task.name, examples)
        self.wanted_precision, self.truncated = wanted_precision, 0
        self.results: list[Any] | None = [] if keeps_results else None
        self.compared: list[tuple[Any, Any]] = []  # each example's labels, and those predicted

    def expected(self, convert: Callable[[Any], Any] = lambda expected: expected) -> list[Any]:
        converted = []
        for example in self.examples:
            try:
                converted.append(convert(example.expected))
            except CrossheadError as error:
                raise error.at(self.table.place(example.number)) from error
        return converted

    def predict(
        self, keep: Callable[[Any], Any], examples: Sequence[Example] = (), **options: Any
    ) -> list[Any]:
        """Run the task on these examples or its own, and return `keep` of each result."""
        examples, kept = examples or self.examples, []
        try:
            for result in self.task.iterate([one.input for one in examples], **options):
                kept.append(keep(result))
                if self.results is not None:
                    self.results.append(result)
                self.truncated += result.truncated
        except InputError as error:
            place = self.table.place(examples[error.index].number)
            raise error.problem.at(place) from error
        return kept


def with_text(task: str, examples: Sequence[Example]) -> list[Example]:
    """Without the blank examples, in the tasks that give them no result to score."""

    def needed(example: Example) -> Sequence[str]:
        parts = example.input if isinstance(example.input, tuple) else (example.input,)
        if task == "embed" and example.expected == NO_SCORE:
            return parts
        return {"classify": parts[:1], "answer": parts}.get(task, ())

    kept = [one for one in examples if not any(map(is_blank, needed(one)))]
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
    several = allows_several(run.task)
    if several and run.wanted_precision:
        raise OptionError("{wanted_precision} is for one label a text. Leave it out.")
    expected = run.expected(partial(matcher.several if several else matcher.one, or_new=True))
    if matcher.new and not matcher.has_matched:  # the wrong column or model, not a new class
        run.expected(matcher.several if several else matcher.one)
    if matcher.new:
        warn_of_new_labels(matcher.new.values(), matcher.labels)
    if several:
        predicted = run.predict(attrgetter("labels"))
        run.compared = list(zip(map(set, expected), map(set, predicted), strict=True))
        return metrics.several_labels(expected, predicted)

    best = run.predict(lambda result: (*next(iter(result.scores.items())), result.label))
    predicted, scores, given = map(list, zip(*best, strict=True))
    run.compared = list(zip(expected, given, strict=True))
    report = metrics.one_label(expected, predicted, scores, run.wanted_precision)
    if "min_score" in run.task.defaults:
        answered = [truth == guess for truth, guess in run.compared if guess is not None]
        report["coverage"] = 100 * len(answered) / len(expected)
        report["accuracy_when_answered"] = metrics.share(answered) if answered else None
    return report


def warn_of_new_labels(new: Iterable[str], known: Iterable[str]) -> None:
    logger.warning(
        "The model never predicts %s, so those count as misses. It knows %s.",
        *(some_of(sorted(labels), 12) for labels in (new, known)),
    )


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
        warn_of_new_labels(strange, offered)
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


def chat(run: EvaluationRun) -> Report:
    """Score each conversation's last reply, as a completion is scored."""
    return generate(run, [one._replace(input=messages_of(one)) for one in run.examples])


def generate(run: EvaluationRun, prompts: Sequence[Example] = ()) -> Report:
    """Score each prompt's completion against the expected one, with no sampling."""
    expected = run.expected()
    written = run.predict(lambda result: result.text.strip(), prompts, temperature=0)
    exact = [one == other for one, other in zip(expected, written, strict=True)]
    return {"exact_match": metrics.share(exact), **metrics.translations(expected, written)}


def embed(run: EvaluationRun) -> Report:
    """How well a query finds its passage, or a pair's cosine follows its given similarity."""
    if not isinstance(run.examples[0].input, tuple):
        raise OptionError("embed is scored on pairs of texts. Give {column} and {pair_column}.")
    if run.examples[0].expected == NO_SCORE:
        return retrieval(run)
    numbers = run.expected(as_number)
    sides = ([one._replace(input=one.input[side]) for one in run.examples] for side in (0, 1))
    first, second = (vectors(run, side) for side in sides)
    return metrics.correlation(numbers, torch.cosine_similarity(first, second).tolist())


def retrieval(run: EvaluationRun) -> Report:
    """Each query searches all of the file's passages, the wrong ones too."""
    queries: dict[str, Example] = {}
    passages: dict[str, Example] = {}
    for example in run.examples:
        query, passage = example.input
        queries.setdefault(query, Example(example.number, query, set())).expected.add(passage)
        for text in (passage, *example.detail):
            passages.setdefault(text, Example(example.number, text, None))
    is_given = run.task.defaults.keys() & {"prompt", "prompt_name"}
    prompts = (None, None) if is_given else retrieval_prompts(run.task.checkpoint)
    sides = zip((queries, passages), prompts, strict=True)
    asked, searched = (vectors(run, list(side.values()), prompt=prompt) for side, prompt in sides)
    texts = list(passages)
    found = [
        [texts[at] for at in row] for row in nearest(asked, searched, metrics.DEPTH)[1].tolist()
    ]
    scores = metrics.rankings([one.expected for one in queries.values()], found)
    return {"queries": len(queries), "passages": len(passages), **scores}


def vectors(run: EvaluationRun, examples: Sequence[Example], **options: Any) -> torch.Tensor:
    return torch.stack(run.predict(lambda result: torch.tensor(result.vector), examples, **options))


def perplexity(run: EvaluationRun) -> Report:
    results = run.predict(lambda result: result)
    tokens = sum(result.tokens for result in results)
    if not tokens:
        raise CrossheadError(f"{run.table.name} has too little text to score. Give it more.")
    loss = -math.fsum(result.log_probability for result in results) / tokens
    return {"perplexity": math.exp(loss), "tokens": tokens}


def load_for(
    task: str, model: Any, by_perplexity: bool, runtime: dict[str, Any], options: dict[str, Any]
) -> tuple[Any, Callable[[EvaluationRun], Report]]:
    """What runs the model, and the function of this module that scores it."""
    if not by_perplexity:
        return load(model, task, **runtime, **options), globals()[task]
    if extra := options.keys() - options_of(CallOptions).keys():
        unused = OptionName(min(extra))
        raise OptionError("{} is scored by perplexity, which has no option {}.", task, unused)
    return Scorer(Checkpoint(model), Runtime(**runtime), {}), perplexity
