"""The standard metrics. All are on a scale of 0 to 100, but for errors and perplexity."""

import math
import re
import string
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import accumulate
from statistics import fmean
from typing import Any

from ..errors import CrossheadError

Report = dict[str, Any]
Items = Collection[tuple[str, Hashable]]  # one example's labels, each with its place in the text
CONFUSIONS = 10
DEPTH = 10  # of a search, as far as hits count
PRECISIONS = (90, 95, 99)


def f1(right: int, predicted: int, expected: int) -> dict[str, float]:
    return {
        "precision": 100 * right / max(predicted, 1),
        "recall": 100 * right / max(expected, 1),
        "f1": 200 * right / max(predicted + expected, 1),
    }


def matches(expected: Sequence[Items], predicted: Sequence[Items]) -> Report:
    """Precision, recall and F1 over all items and by label, for labels and entities alike."""
    right, given, wanted = Counter[str](), Counter[str](), Counter[str]()
    for truth, guess in zip(expected, predicted, strict=True):
        right.update(label for label, _ in set(truth) & set(guess))
        given.update(label for label, _ in set(guess))
        wanted.update(label for label, _ in set(truth))
    by_label = {
        label: {**f1(right[label], given[label], wanted[label]), "support": wanted[label]}
        for label in sorted(given | wanted)
    }
    macro = fmean(scores["f1"] for scores in by_label.values()) if by_label else 0.0
    overall = f1(right.total(), given.total(), wanted.total())
    return {**overall, "macro_f1": macro, "by_label": by_label}


def share(hits: Sequence[float]) -> float:
    return 100 * fmean(hits)


def interval(hits: Sequence[bool]) -> list[float]:
    """Wilson's 95% interval for the share of hits."""
    count, square = len(hits), 1.96**2
    middle = sum(hits) + square / 2
    half = math.sqrt(square * (sum(hits) * (1 - fmean(hits)) + square / 4))
    return [min(max(100 * (middle + way * half) / (count + square), 0.0), 100.0) for way in (-1, 1)]


def thresholds(hits: Sequence[bool], scores: Sequence[float], wanted: float | None) -> list[Report]:
    """For each precision, the lowest `min_score` that gives it and the share that is then answered.

    Precision counts one more miss than there was, so that a few lucky rows promise nothing.
    """
    ranked = sorted(zip((math.floor(1e4 * one) / 1e4 for one in scores), hits, strict=True))[::-1]
    rights = accumulate(hit for _, hit in ranked)
    above = {
        score: (right, at)
        for at, ((score, _), right) in enumerate(zip(ranked, rights, strict=True), 1)
    }
    # A share is taken for what it can only mean: nobody wants a precision of 0.95%.
    goals = PRECISIONS if wanted is None else [100 * wanted if wanted <= 1 else wanted]
    found = []
    for goal in goals:
        enough = (score for score, (right, at) in above.items() if 100 * right >= goal * (at + 1))
        least = min(enough, default=None)
        covered = 0.0 if least is None else 100 * above[least][1] / len(hits)
        found.append({"precision": float(goal), "min_score": least, "coverage": covered})
    return found


def one_label(
    expected: Sequence[str],
    predicted: Sequence[str],
    confidences: Sequence[float],
    wanted_precision: float | None = None,
) -> Report:
    pairs = list(zip(expected, predicted, strict=True))
    hits = [truth == guess for truth, guess in pairs]
    scores = matches(*([[(label, 0)] for label in labels] for labels in (expected, predicted)))
    confused = Counter(pair for pair in pairs if pair[0] != pair[1]).most_common(CONFUSIONS)
    return {
        "accuracy": share(hits),
        "accuracy_interval": interval(hits),
        "macro_f1": scores["macro_f1"],
        "by_label": scores["by_label"],
        "confusions": [{"expected": a, "predicted": b, "count": n} for (a, b), n in confused],
        "thresholds": thresholds(hits, confidences, wanted_precision),
    }


def several_labels(
    expected: Sequence[Collection[str]], predicted: Sequence[Collection[str]]
) -> Report:
    exact = [set(truth) == set(guess) for truth, guess in zip(expected, predicted, strict=True)]
    items = ([[(label, 0) for label in own] for own in side] for side in (expected, predicted))
    return {"accuracy": share(exact), "accuracy_interval": interval(exact), **matches(*items)}


def correlation(expected: Sequence[float], predicted: Sequence[float]) -> Report:
    from scipy import stats

    if len(set(expected)) < 2 or len(set(predicted)) < 2:
        raise CrossheadError("A correlation needs rows whose numbers differ. Add more rows.")
    return {
        "pearson": 100 * float(stats.pearsonr(expected, predicted).statistic),
        "spearman": 100 * float(stats.spearmanr(expected, predicted).statistic),
    }


def regression(expected: Sequence[float], predicted: Sequence[float]) -> Report:
    error = fmean((truth - guess) ** 2 for truth, guess in zip(expected, predicted, strict=True))
    return correlation(expected, predicted) | {"mean_squared_error": error}


def rankings(expected: Sequence[Collection[str]], found: Sequence[Sequence[str]]) -> Report:
    """Recall, MRR and nDCG, from each query's right passages and its first `DEPTH` hits."""
    ranks = [
        [at for at, one in enumerate(own, 1) if one in right]
        for right, own in zip(expected, found, strict=True)
    ]
    each = list(zip(ranks, map(len, expected), strict=True))

    def gain(places: Iterable[int]) -> float:
        return sum(1 / math.log2(place + 1) for place in places)

    report = {
        f"recall_at_{depth}": share([sum(at <= depth for at in own) / count for own, count in each])
        for depth in (1, 5, DEPTH)
    }
    report["mrr"] = share([1 / own[0] if own else 0 for own in ranks])
    report["ndcg"] = share(
        [gain(own) / gain(range(1, min(count, DEPTH) + 1)) for own, count in each]
    )
    return report


def answer_words(answer: str) -> list[str]:
    """An answer's words as SQuAD compares them: without case, punctuation or articles."""
    bare = answer.lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(?:a|an|the)\b", " ", bare).split()


def word_f1(predicted: list[str], expected: list[str]) -> float:
    common = (Counter(predicted) & Counter(expected)).total()
    return f1(common, len(predicted), len(expected))["f1"] / 100


def answers(expected: Sequence[Sequence[str]], predicted: Sequence[str | None]) -> Report:
    """Exact match and F1 against each question's closest answer. No answers: unanswerable."""
    exact, overlap = [], []
    for truths, guess in zip(expected, predicted, strict=True):
        given = answer_words(guess or "")
        choices = [words for words in map(answer_words, truths) if words] or [[]]
        exact.append(given in choices)
        overlap.append(max(exact[-1], *(word_f1(given, words) for words in choices)))
    report = {"exact_match": share(exact), "f1": share(overlap)}
    declined = [hit for hit, truths in zip(exact, expected, strict=True) if not truths]
    if declined:
        report |= {"unanswerable": len(declined), "rightly_declined": share(declined)}
    return report


def translations(expected: Sequence[str], predicted: Sequence[str], language: str = "") -> Report:
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    # Its Japanese and Korean tokenizers are separate programs, so those go by characters.
    tokenize = {"zh": "zh", "ja": "char", "ko": "char"}.get(language)
    report: Report = {}
    for name, metric in {"bleu": BLEU(tokenize=tokenize, force=True), "chrf": CHRF()}.items():
        report[name] = metric.corpus_score(predicted, [expected]).score
        report[f"{name}_signature"] = str(metric.get_signature())
    return report


def summaries(expected: Sequence[str], predicted: Sequence[str]) -> Report:
    """ROUGE F1 with stemming. ROUGE-Lsum takes each line as a sentence."""
    from rouge_score.rouge_scorer import RougeScorer

    names = ["rouge1", "rouge2", "rougeL", "rougeLsum"]
    scorer = RougeScorer(names, use_stemmer=True)
    scores = [scorer.score(*pair) for pair in zip(expected, predicted, strict=True)]
    return {name: share([one[name].fmeasure for one in scores]) for name in names}
