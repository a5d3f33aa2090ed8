"""Readers for the public data sets, each kept in its own subfolder of one data folder."""

import json
from pathlib import Path

SST2_LABELS = ("NEGATIVE", "POSITIVE")


def read_sst2(folder: Path) -> tuple[list[str], list[str]]:
    """Return the texts of `sst2/dev.tsv` and their labels, named as the checkpoint names them."""
    # The file is unquoted, so a CSV reader would mistake a quotation mark in a text for syntax.
    rows = [line.split("\t") for line in read_lines(folder / "sst2" / "dev.tsv")[1:]]
    return [text.strip() for text, _ in rows], [SST2_LABELS[int(label)] for _, label in rows]


def read_multi30k(folder: Path, split: str = "test_2016_flickr") -> tuple[list[str], list[str]]:
    """Return the sentences of `multi30k/SPLIT.en` and their translations in `SPLIT.de`."""
    english = read_lines(folder / "multi30k" / f"{split}.en")
    german = read_lines(folder / "multi30k" / f"{split}.de")
    if len(english) != len(german):
        raise ValueError(f"{split} has {len(english)} English lines but {len(german)} German ones")
    return english, german


def read_questions(folder: Path) -> list[tuple[str, str]]:
    """Return each question of `squad_v1/dev-v1.1.json` with its context."""
    articles = json.loads((folder / "squad_v1" / "dev-v1.1.json").read_bytes())["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    return [(asked["question"], one["context"]) for one in paragraphs for asked in one["qas"]]


def read_lines(path: Path) -> list[str]:
    # str.splitlines would also break at Unicode separators, and misalign parallel files.
    with path.open(encoding="utf-8") as file:
        return [line.removesuffix("\n") for line in file]
