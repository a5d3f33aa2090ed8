"""What training learns from public data: python -m benchmarks.training.quality DATA WORK NAME ...

Each run prints its commands and then its scores on text that it never saw. WORK keeps the models.
"""

import argparse
import csv
import json
import math
import random
import shlex
import subprocess
import sys
import time
from pathlib import Path

from ..data import read_lines
from .peers import multi30k_file


def crosshead(*arguments: object) -> str:
    words = list(map(str, arguments))
    print("$ crosshead", shlex.join(words), flush=True)
    command = [sys.executable, "-m", "crosshead", *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train(task: str, data: Path, out: Path, *options: object) -> None:
    began = time.perf_counter()
    print(crosshead("train", task, data, "--out", out, "--overwrite", *options), end="")
    print(f"The command took {time.perf_counter() - began:.0f} s.", flush=True)


def evaluate(task: str, data: Path, model: object, *options: object) -> dict[str, float]:
    report = json.loads(crosshead("evaluate", task, data, "--model", model, "--json", *options))
    return {name: round(value, 2) for name, value in report.items() if isinstance(value, float)}


def tf_idf(texts: list[str], labels: object, tests: list[str]):
    """Words, pairs of words and runs of characters, under a linear SVM."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    pipeline = make_pipeline(make_union(words, letters), OneVsRestClassifier(LinearSVC()))
    return pipeline.fit(texts, labels).predict(tests)


def banking77(data: Path, work: Path) -> object:
    options = "--epochs", 5, "--label-smoothing", 0.1
    train("classify", data / "banking77/train.csv", work / "banking77", *options)
    return evaluate("classify", data / "banking77/test.csv", work / "banking77")


def multi30k(data: Path, work: Path) -> object:
    from sacrebleu import corpus_bleu

    (english, german), valid, test = (
        [multi30k_file(data, split, language) for language in ("en", "de")]
        for split in ("train", "val", "test_2016_flickr")
    )
    files = "--target-file", german, "--valid", valid[0], "--valid-target-file", valid[1]
    train("translate", english, work / "multi30k", *files, "--scratch", "tiny", "--minutes", 45)
    written = crosshead("translate", "--model", work / "multi30k", "--input", test[0]).splitlines()
    # Published scores take the words as these files have them.
    bleu = corpus_bleu(written, [read_lines(test[1])], tokenize="none", force=True)
    return {"tokenised_bleu": round(bleu.score, 2)} | evaluate(
        "translate", test[0], work / "multi30k", "--target-file", test[1]
    )


def wnut17(data: Path, work: Path) -> object:
    folder = data / "wnut17"
    train("tag", folder / "train.conll", work / "wnut17", "--valid", folder / "dev.conll")
    return evaluate("tag", folder / "test.conll", work / "wnut17")


def goemotions(data: Path, work: Path) -> object:
    from sklearn.metrics import f1_score
    from sklearn.preprocessing import MultiLabelBinarizer

    files = [data / "goemotions" / f"{split}.tsv" for split in ("train", "test")]
    columns = "--column", 1, "--label-column", 2
    train("classify", files[0], work / "goemotions", *columns, "--minutes", 6)
    rows = [[line.split("\t") for line in read_lines(file)] for file in files]
    ticks = MultiLabelBinarizer().fit(row[1].split(",") for row in rows[0])
    labels, answers = (ticks.transform(row[1].split(",") for row in own) for own in rows)
    guesses = tf_idf([row[0] for row in rows[0]], labels, [row[0] for row in rows[1]])
    peer = {kind: 100 * f1_score(answers, guesses, average=kind) for kind in ("micro", "macro")}
    return evaluate("classify", files[1], work / "goemotions", *columns), {"tf-idf f1": peer}


def distinct_sms(data: Path) -> list[tuple[str, str]]:
    with (data / "sms_spam/spam.csv").open(encoding="cp1252", newline="") as file:
        read = list(csv.reader(file))[1:]
    return list({",".join(filter(None, row[1:])): row[0] for row in read}.items())


def sms_spam(data: Path, work: Path) -> object:
    """There is no standard split, so a fifth of the distinct messages is held out."""
    from sklearn.metrics import accuracy_score, f1_score

    rows = distinct_sms(data)
    random.Random(0).shuffle(rows)
    parts = {"test": rows[: len(rows) // 5], "train": rows[len(rows) // 5 :]}
    for name, own in parts.items():
        with (work / f"sms-{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *own])
    train("classify", work / "sms-train.csv", work / "sms", "--model", "FacebookAI/roberta-base")
    (tests, answers), (texts, labels) = (zip(*own, strict=True) for own in parts.values())
    guesses = tf_idf(list(texts), labels, list(tests))
    peer = accuracy_score(answers, guesses), f1_score(answers, guesses, average="macro")
    ours = evaluate("classify", work / "sms-test.csv", work / "sms")
    return ours, {"tf-idf accuracy and macro f1": [100 * score for score in peer]}


def squad(data: Path, work: Path) -> object:
    """Every eighth of the 48 articles is held out."""
    articles = json.loads((data / "squad_v1/dev-v1.1.json").read_bytes())["data"]
    for name, held in (("train", False), ("test", True)):
        own = [one for index, one in enumerate(articles) if (index % 8 == 7) == held]
        (work / f"squad-{name}.json").write_text(json.dumps({"data": own}))
    options = "--model", "sentence-transformers/all-MiniLM-L6-v2", "--minutes", 16
    train("answer", work / "squad-train.json", work / "squad", *options)
    return evaluate("answer", work / "squad-test.json", work / "squad")


def shakespeare(data: Path, work: Path) -> object:
    """The last 300 lines are held out. The figures are losses, in nats for each token."""
    lines = read_lines(data / "tinyshakespeare/input.txt")
    for name, own in (("train", lines[:-300]), ("test", lines[-300:])):
        (work / f"shakespeare-{name}.txt").write_text("\n".join(own), encoding="utf-8")
    losses = {}
    for task, start in (
        ("generate", "distilbert/distilgpt2"),
        ("fill", "distilbert/distilbert-base-uncased"),
    ):
        out = work / f"shakespeare-{task}"
        train(task, work / "shakespeare-train.txt", out, "--model", start, "--minutes", 1.5)
        reports = (evaluate(task, work / "shakespeare-test.txt", model) for model in (start, out))
        losses[task] = [round(math.log(report["perplexity"]), 3) for report in reports]
    return losses


RUNS = {
    run.__name__: run
    for run in (banking77, multi30k, wnut17, goemotions, sms_spam, squad, shakespeare)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="+", choices=RUNS)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    for name in given.names:
        print(f"{name}: {RUNS[name](given.data, given.work)}", flush=True)
