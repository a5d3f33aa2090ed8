"""How good an engine's outputs are: against references, or against float32's outputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Metric:
    name: str
    score: Callable[[list[Any], list[Any]], float]  # of outputs, against what they should be
    digits: int = 1


# Libraries are imported where they are used, or they would count towards every worker's memory.
def bleu(outputs: list[str], references: list[str]) -> float:
    import sacrebleu

    return sacrebleu.corpus_bleu(outputs, [references]).score


def rouge_l(outputs: list[str], references: list[str]) -> float:
    from rouge_score.rouge_scorer import RougeScorer

    scorer, pairs = RougeScorer(["rougeL"]), zip(references, outputs, strict=True)
    return 100 * sum(scorer.score(*pair)["rougeL"].fmeasure for pair in pairs) / len(outputs)


def percent_equal(outputs: list[Any], references: list[Any]) -> float:
    pairs = zip(outputs, references, strict=True)
    return 100 * sum(output == reference for output, reference in pairs) / len(outputs)


def percent_same_text(outputs: list[str], expected: list[str]) -> float:
    # Engines differ in whether they tidy the spaces before punctuation as they decode.
    return percent_equal(*([text.replace(" ", "") for text in one] for one in (outputs, expected)))


def span_f1(outputs: list[list[tuple[str, int, str]]], expected: list[Any]) -> float:
    """By character, so that it does not matter where one entity ends and the next begins."""
    found, wanted = (
        {
            (index, label, at)
            for index, entities in enumerate(side)
            for label, start, text in entities
            for at, character in enumerate(text, start)
            if character.isalnum()
        }
        for side in (outputs, expected)
    )
    return 200 * len(found & wanted) / (len(found) + len(wanted))


def lowest_cosine(outputs: list[list[float]], expected: list[list[float]]) -> float:
    return min(
        sum(a * b for a, b in zip(x, y, strict=True)) / math.hypot(*x) / math.hypot(*y)
        for x, y in zip(outputs, expected, strict=True)
    )


BLEU = Metric("BLEU", bleu)
ACCURACY = Metric("Accuracy", percent_equal)
SAME_TEXT = Metric("% the same", percent_same_text)
ROUGE_L = Metric("ROUGE-L", rouge_l)
SPAN_F1 = Metric("F1", span_f1)
COSINE = Metric("lowest cosine", lowest_cosine, digits=4)
