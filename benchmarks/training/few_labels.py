"""From few labels to a model: python -m benchmarks.training.few_labels DATA WORK NAME ...

Each prints its commands, its figure for each draw of examples, and their mean.
"""

import argparse
import csv
import json
import random
import time
from pathlib import Path
from statistics import fmean

from .peers import MINILM, read_banking
from .quality import crosshead, distinct_sms, evaluate, train

SHOTS, CHANGED, UNKNOWN = 8, 1000, 20
SETFIT_STEPS = 80


def write(path: Path, rows: list, header: tuple = ("text", "label")) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def banking(data: Path, split: str) -> list[tuple[str, str]]:
    return list(zip(*read_banking(data, split), strict=True))


def few_of_each(data: Path, draw: random.Random) -> tuple[list, list]:
    """Eight training rows of each class, and the others."""
    rows = banking(data, "train")
    by_label: dict[str, list] = {}
    for row in draw.sample(rows, len(rows)):
        by_label.setdefault(row[1], []).append(row)
    few = [row for own in by_label.values() for row in own[:SHOTS]]
    return few, [row for own in by_label.values() for row in own[SHOTS:]]


def on_banking(data: Path, work: Path, rows: list, *options: object) -> dict[str, float]:
    began = time.perf_counter()
    train("classify", write(work / "rows.csv", rows), work / "model", *options)
    seconds = time.perf_counter() - began
    scores = json.loads((work / "model/training.json").read_bytes())["scores"]
    accuracy = evaluate("classify", data / "banking77/test.csv", work / "model")["accuracy"]
    return {"accuracy": accuracy, "reported": scores["accuracy"], "seconds": seconds}


def few(data: Path, work: Path, draw: random.Random) -> dict[str, float]:
    return on_banking(data, work, few_of_each(data, draw)[0])


def unlabelled(data: Path, work: Path, draw: random.Random) -> dict[str, float]:
    rows, others = few_of_each(data, draw)
    pile = write(work / "pile.csv", [row[:1] for row in others], ("text",))
    return on_banking(data, work, rows, "--unlabelled", pile)


def all_labels(data: Path, work: Path, draw: random.Random) -> dict[str, float]:
    options = "--minutes", 10, "--label-smoothing", 0.1, "--valid-fraction", 0.03
    return on_banking(data, work, banking(data, "train"), *options, "--seed", draw.randrange(100))


def setfit(data: Path, work: Path, draw: random.Random) -> dict[str, float]:
    """SetFit's defaults, on the body and rows of `few`, for at least as long as that takes."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    from crosshead.training.run.way import DEEPER_MODEL

    began = time.perf_counter()
    texts, labels = map(list, zip(*few_of_each(data, draw)[0], strict=True))
    model = SetFitModel.from_pretrained(DEEPER_MODEL)
    arguments = TrainingArguments(
        str(work / "setfit"),
        max_steps=SETFIT_STEPS,
        save_strategy="no",
        report_to="none",
        show_progress_bar=False,
    )
    rows = Dataset.from_dict({"text": texts, "label": labels})
    Trainer(model, arguments, train_dataset=rows).train()
    seconds = time.perf_counter() - began
    tests, answers = read_banking(data, "test")
    right = [one == other for one, other in zip(model.predict(tests), answers, strict=True)]
    return {"accuracy": 100 * fmean(right), "seconds": seconds}


def lopsided(data: Path, work: Path, draw: random.Random) -> dict[str, float]:
    """500 ham and 10 spam. All other distinct messages are the test."""
    rows = distinct_sms(data)
    draw.shuffle(rows)
    ham, spam = ([row for row in rows if row[1] == label] for label in ("ham", "spam"))
    train("classify", write(work / "rows.csv", ham[:500] + spam[:10]), work / "model")
    test = write(work / "test.csv", ham[500:] + spam[10:])
    report = crosshead("evaluate", "classify", test, "--model", work / "model", "--json")
    return json.loads(report)["by_label"]["spam"]


def review(data: Path, work: Path, draw: random.Random) -> dict[str, float]:
    """A tenth of the labels become another, at random."""
    rows = banking(data, "train")
    labels, changed = (
        sorted({label for _, label in rows}),
        set(draw.sample(range(len(rows)), CHANGED)),
    )
    for at in sorted(changed):
        rows[at] = rows[at][0], draw.choice([one for one in labels if one != rows[at][1]])
    began = time.perf_counter()
    printed = crosshead("review", write(work / "rows.csv", rows), "--json")
    found = [json.loads(line) for line in printed.split("\n") if line]
    first = sorted(range(len(rows)), key=lambda at: -found[at]["suspicion"])[:CHANGED]
    return {
        "changed": 100 * fmean(at in changed for at in first),
        "seconds": time.perf_counter() - began,
    }


def novelty(data: Path, work: Path, draw: random.Random) -> dict[str, float]:
    """The training rows of 57 classes, and the test rows of all 77."""
    from sklearn.metrics import roc_auc_score

    rows, tests = banking(data, "train"), banking(data, "test")
    unknown = set(draw.sample(sorted({label for _, label in rows}), UNKNOWN))
    known = [row for row in rows if row[1] not in unknown]
    train("classify", write(work / "rows.csv", known), work / "model")
    given = "--model", work / "model", "--input", data / "banking77/test.csv", "--json"
    results = [json.loads(line) for line in crosshead("classify", *given).splitlines()]
    is_new = [label in unknown for _, label in tests]
    flags = [(new, one["needs_review"]) for new, one in zip(is_new, results, strict=True)]
    return {
        "auroc": roc_auc_score(is_new, [one["novelty"] for one in results]),
        "by the nearest example": roc_auc_score(is_new, nearest_distances(known, tests)),
        "unknown flagged": 100 * fmean(flag for new, flag in flags if new),
        "known flagged": 100 * fmean(flag for new, flag in flags if not new),
    }


def nearest_distances(known: list, tests: list):
    import numpy

    import crosshead as library

    embedder = library.load(MINILM)
    keys, queries = (
        numpy.array([one.vector for one in embedder([text for text, _ in rows])])
        for rows in (known, tests)
    )
    return 1 - (queries @ keys.T).max(axis=1)


def embed(data: Path, work: Path, draw: random.Random) -> dict[str, float]:
    """A quarter of SQuAD's 48 articles are held out, and their questions search their passages."""
    articles = json.loads((data / "squad_v1/dev-v1.1.json").read_bytes())["data"]
    draw.shuffle(articles)
    for name, own in (("train", articles[12:]), ("test", articles[:12])):
        (work / f"{name}.json").write_text(json.dumps({"data": own}))
    train("embed", work / "train.json", work / "model", "--minutes", 5)
    before, after = (evaluate("embed", work / "test.json", one) for one in (MINILM, work / "model"))
    return {
        f"{name} {when}": report[name]
        for name in ("recall_at_1", "ndcg")
        for when, report in (("before", before), ("after", after))
    }


RUNS = {
    run.__name__: run
    for run in (few, unlabelled, all_labels, setfit, lopsided, review, novelty, embed)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="+", choices=RUNS)
    parser.add_argument("--draws", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    for name in given.names:
        found = [RUNS[name](given.data, given.work, random.Random(seed)) for seed in given.draws]
        for figure in found[0]:
            each = [round(one[figure], 3) for one in found]
            print(f"{name}, {figure}: {fmean(each):.3f} from {each}", flush=True)
