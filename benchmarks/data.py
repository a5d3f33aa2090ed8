"""Readers for the public data sets, each kept in its own subfolder of one data folder."""

import json
from pathlib import Path

SST2_LABELS = ("NEGATIVE", "POSITIVE")
DECODER, LONG_ENCODER = "HuggingFaceTB/SmolLM2-360M-Instruct", "answerdotai/ModernBERT-base"
PROMPT_TOKENS = 16
DOCUMENT_WORDS = 254  # so that with the two special tokens there are at least 256


def read_sst2(folder: Path) -> tuple[list[str], list[str]]:
    """Return the texts of `sst2/dev.tsv` and their labels, named as the checkpoint names them."""
    # The file is unquoted, so a CSV reader would mistake a quotation mark in a text for syntax.
    rows = [line.split("\t") for line in read_lines(folder / "sst2" / "dev.tsv")[1:]]
    return [text.strip() for text, _ in rows], [SST2_LABELS[int(label)] for _, label in rows]


def read_multi30k(folder: Path, split: str = "test_2016_flickr") -> tuple[list[str], list[str]]:
    """Return the sentences of `multi30k/SPLIT.en` and their translations in `SPLIT.de`."""
    return read_parallel(folder / "multi30k" / split)


def read_wmt14(folder: Path) -> tuple[list[str], list[str]]:
    return read_parallel(folder / "wmt14" / "newstest2014")


def read_prompts(folder: Path) -> tuple[list[str], list[str]]:
    """The openings of news sentences, each of the same number of GPT-2's tokens."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained("distilbert/distilgpt2")
    rows = [encoding.ids for encoding in tokenizer.encode_batch(read_wmt14(folder)[0][:500])]
    return [tokenizer.decode(row[:PROMPT_TOKENS]) for row in rows if len(row) > PROMPT_TOKENS], []


def read_documents(folder: Path) -> tuple[list[str], list[str]]:
    """Consecutive news sentences, joined."""
    documents = [""]
    for sentence in read_wmt14(folder)[0]:
        if len(documents[-1].split()) >= DOCUMENT_WORDS:
            documents.append("")
        documents[-1] = f"{documents[-1]} {sentence}".strip()
    return documents[:-1], []


def read_passages(folder: Path, model: str, tokens: int) -> tuple[list[str], list[str]]:
    """The news, cut into passages of so many of a model's tokens."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(model)
    tokenizer.no_truncation()
    ids = tokenizer.encode(" ".join(read_wmt14(folder)[0]), add_special_tokens=False).ids
    starts = range(0, len(ids) - tokens, tokens)
    return [tokenizer.decode(ids[start : start + tokens]) for start in starts], []


def read_misspelt(folder: Path) -> tuple[list[str], list[str]]:
    """Requests to correct a paragraph of news in which "the" is misspelt three times."""
    paragraphs = (" ".join(text.split()[:90]) for text in read_documents(folder)[0])
    misspelt = (text.replace(" the ", " teh ", 3) for text in paragraphs)
    return [f"Correct the spelling, and change nothing else:\n\n{text}" for text in misspelt], []


def read_parallel(stem: Path) -> tuple[list[str], list[str]]:
    english, german = (read_lines(stem.with_suffix(language)) for language in (".en", ".de"))
    if len(english) != len(german):
        raise ValueError(f"{stem} has {len(english)} English lines but {len(german)} German ones")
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
