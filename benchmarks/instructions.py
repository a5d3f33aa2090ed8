"""How often a chat model's zero-shot labels and extracted fields are right, and always valid.

python -m benchmarks.instructions DATA_FOLDER [--only MODEL ...] [--rows 60] [--split train]

Try prompts with --split train. The figures to report are from the held-out splits.
"""

import argparse
import csv
import random
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import jsonschema

import crosshead
from benchmarks.data import read_lines
from crosshead.declarations.chat import extraction_schema

MODELS = [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")]
INTENTS = 6
FIELDS = ["person", "location"]
Examples = list[tuple[str, Any]]


def sentiments(folder: Path, split: str | None) -> Examples:
    rows = (line.split("\t") for line in read_lines(folder / "sst2" / f"{split or 'dev'}.tsv")[1:])
    return [(text.strip(), ("negative", "positive")[int(label)]) for text, label in rows]


def intents(folder: Path, split: str | None) -> Examples:
    """BANKING77's rows for a few intents, chosen at random."""
    with (folder / "banking77" / f"{split or 'test'}.csv").open(encoding="utf-8") as file:
        rows = [(row["text"], row["category"].replace("_", " ")) for row in csv.DictReader(file)]
    chosen = random.Random(1).sample(sorted({label for _, label in rows}), INTENTS)
    return [row for row in rows if row[1] in chosen]


def entities(folder: Path, split: str | None) -> Examples:
    """WNUT-17's texts that name one person, one place, or one of each."""
    examples = []
    lines = map(str.split, read_lines(folder / "wnut17" / f"{split or 'test'}.conll"))
    for rows in (list(rows) for filled, rows in groupby(lines, bool) if filled):
        counts = [sum(row[-1] == f"B-{field}" for row in rows) for field in FIELDS]
        if max(counts) == 1:
            named = {one: " ".join(row[0] for row in rows if row[-1][2:] == one) for one in FIELDS}
            examples.append((" ".join(row[0] for row in rows), named))
    return examples


def share(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}"


def labelled(model: str, sets: Sequence[Examples]) -> list[str]:
    classify, cells = crosshead.load(model, "classify"), []
    for examples in sets:
        texts, labels = zip(*examples, strict=True)
        results = classify(list(texts), labels=sorted(set(labels)))
        cells.append(share([one.label == own for one, own in zip(results, labels, strict=True)]))
    return cells


def extracted(model: str, examples: Examples) -> list[str]:
    results = crosshead.load(model, "extract")([text for text, _ in examples], fields=FIELDS)
    validator = jsonschema.Draft202012Validator(extraction_schema({"fields": FIELDS}))
    pairs = [
        (((one.fields or {}).get(field) or "").casefold(), named[field].casefold())
        for one, (_, named) in zip(results, examples, strict=True)
        for field in FIELDS
    ]
    return [
        share([found == wanted for found, wanted in pairs if wanted]),
        share([not found for found, wanted in pairs if not wanted]),
        share([validator.is_valid(one.fields) for one in results]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=MODELS, metavar="MODEL")
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--split", choices=["train"])
    arguments = parser.parse_args()
    *sets, named = (
        random.Random(0).sample(read(arguments.folder, arguments.split), arguments.rows)
        for read in (sentiments, intents, entities)
    )
    print(
        "| Model | SST-2 | BANKING77 | Values found | Left empty | Valid |\n|---" + "|--:" * 5 + "|"
    )
    for model in arguments.only:
        print(
            "|",
            " | ".join([model, *labelled(model, sets), *extracted(model, named)]),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
