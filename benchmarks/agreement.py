"""How often answers stay the same: float32 against transformers, and int8 against float32.

python -m benchmarks.agreement DATA_FOLDER [--only NAME ...]
"""

import argparse
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy

import crosshead
from benchmarks.data import read_multi30k, read_questions, read_sst2, read_wmt14
from benchmarks.machine import processor_name
from benchmarks.metrics import bleu, percent_equal
from crosshead.evaluation.measures import load_scorer
from crosshead.runtime import kernels

Rows = Iterator[tuple[str, str]]
T5 = "google-t5/t5-small"
GPT2 = "distilbert/distilgpt2"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
RAW = {"target": "de", "split_sentences": False, "check": False}


def both(task: str, inputs: list[Any], model: str | None = None, **options: Any) -> list[Any]:
    """The results in int8, and then in float32."""
    results = []
    for precision in ("int8", "float32"):
        loaded = crosshead.load(model, task, precision=precision, **options)
        if loaded.precision != precision:
            raise SystemExit("The kernels are not available, so there is no int8 to measure.")
        results.append(loaded(inputs))
    return results


def same(results: list[Any], answer: Callable[[Any], Any]) -> str:
    rounded, exact = ([answer(result) for result in own] for own in results)
    return f"{percent_equal(rounded, exact):.1f}% of {len(exact)}"


def news(folder: Path) -> list[str]:
    return read_wmt14(folder)[0]


def parity(folder: Path) -> Rows:
    import transformers

    sentences = read_multi30k(folder, "val")[0][:200]
    tokenizer = transformers.AutoTokenizer.from_pretrained(T5)
    model = transformers.T5ForConditionalGeneration.from_pretrained(T5)
    ours = crosshead.load(T5, "translate", precision="float32", **RAW)
    for beams in (1, 4):
        expected = []
        for start in range(0, len(sentences), 25):
            prompts = [f"translate English to German: {one}" for one in sentences[start:][:25]]
            written = model.generate(
                **tokenizer(prompts, padding=True, return_tensors="pt"),
                num_beams=beams,
                max_new_tokens=128,
                early_stopping=beams > 1,
            )
            expected += tokenizer.batch_decode(written, skip_special_tokens=True)
        actual = [result.text for result in ours(sentences, beams=beams, max_new_tokens=128)]
        yield (
            f"float32 as transformers, {beams} beams",
            f"{percent_equal(actual, expected):.1f}% of 200",
        )


def classify(folder: Path) -> Rows:
    yield "same label", same(both("classify", read_sst2(folder)[0]), lambda result: result.label)


def zero_shot(folder: Path) -> Rows:
    results = both("classify", news(folder)[:1200:20], labels=["politics", "business", "culture"])
    yield "same label", same(results, lambda result: result.label)


def tag(folder: Path) -> Rows:
    results = both("tag", news(folder)[:300])
    yield (
        "same entities",
        same(results, lambda one: [(e.label, e.start, e.end) for e in one.entities]),
    )


def answer(folder: Path) -> Rows:
    results = both("answer", read_questions(folder)[::53], SQUAD)
    yield "same answer", same(results, lambda result: result.answer)


def fill(folder: Path) -> Rows:
    masked = [re.sub(r"(?<= )[a-z]{4,}\b", "[MASK]", one, count=1) for one in news(folder)[:300]]
    results = both("fill", [text for text in masked if "[MASK]" in text])
    yield "same first candidate", same(results, lambda result: result.masks[0][0].token)


def translate(folder: Path) -> Rows:
    english, german = (side[:500] for side in read_multi30k(folder, "val"))
    results = both("translate", english, T5, beams=1, **RAW)
    yield "same greedy sentence", same(results, lambda result: result.text)
    scores = (bleu([result.text for result in own], german) for own in results)
    yield "BLEU, int8 and float32", " and ".join(f"{score:.2f}" for score in scores)


def summarize(folder: Path) -> Rows:
    from rouge_score.rouge_scorer import RougeScorer

    results = both(
        "summarize", [" ".join(news(folder)[start:][:10]) for start in range(0, 600, 75)]
    )
    yield "same summary", same(results, lambda result: result.text)
    scorer = RougeScorer(["rougeL"])
    overlaps = [
        scorer.score(a.text, b.text)["rougeL"].fmeasure for a, b in zip(*results, strict=True)
    ]
    yield "ROUGE-L against float32", f"{100 * numpy.mean(overlaps):.1f}"


def generate(folder: Path) -> Rows:
    yield perplexities(GPT2, [" ".join(news(folder)[:150])])


def perplexities(model: str, texts: list[str]) -> tuple[str, str]:
    scores = []
    for precision in ("int8", "float32"):
        results = load_scorer(model, precision=precision)(texts)
        loss = -sum(one.log_probability for one in results) / sum(one.tokens for one in results)
        scores.append(f"{math.exp(loss):.2f}")
    return f"perplexity of {model}, int8 and float32", " and ".join(scores)


def masked_words(folder: Path) -> Rows:
    yield perplexities("FacebookAI/roberta-base", news(folder)[:40])


def embed(folder: Path) -> Rows:
    rounded, exact = (
        numpy.array([one.vector for one in own]) for own in both("embed", news(folder)[:300])
    )
    yield "lowest cosine with float32, of 300", f"{(rounded * exact).sum(axis=1).min():.4f}"


CHECKS = (parity, classify, zero_shot, tag, answer, fill, masked_words, translate)
CHECKS += (summarize, generate, embed)


def main() -> None:
    checks = {check.__name__: check for check in CHECKS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=checks, default=checks)
    arguments = parser.parse_args()
    print(f"{processor_name()}, {kernels.instruction_set()} kernels\n")
    print("| Task | Measure | Result |\n|---|---|---|")
    for name in arguments.only:
        for measure, result in checks[name](arguments.folder):
            print(f"| {name} | {measure} | {result} |", flush=True)


if __name__ == "__main__":
    main()
