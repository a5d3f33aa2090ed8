"""Memory on a huge CSV, and time on a long document, with tiny random models.

python -m benchmarks.scaling [--megabytes 500]
"""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import tokenizers

import crosshead
from crosshead import nn

WORDS = [
    f"{first}{second}"
    for first in ("river", "mountain", "garden")
    for second in ("side", "top", "path")
]
# The command's own process reports its peak, since a parent's count would include the parent's.
COMMAND = """
import atexit
from benchmarks.machine import peak_memory
from crosshead.cli import main
atexit.register(lambda: print(peak_memory()))
main()
"""


def sentence(draw: random.Random) -> str:
    return " ".join(draw.choices(WORDS, k=draw.randint(5, 15))).capitalize() + "."


def save_models(folder: Path) -> None:
    vocabulary = {word: index for index, word in enumerate(["<unk>", ".", *WORDS])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    config = nn.Config(len(vocabulary), width=16, heads=1, layers=1, max_positions=256)
    models = {
        "classify": nn.SequenceClassifier(nn.Encoder(config), 2),
        "tag": nn.TokenClassifier(nn.Encoder(config), ["O", "B-X", "I-X"]),
        "answer": nn.SpanExtractor(nn.Encoder(config)),
        "translate": nn.LanguageModel(nn.EncoderDecoder(config)),
        "summarize": nn.LanguageModel(nn.EncoderDecoder(config)),
    }
    for task, model in models.items():
        crosshead.save(model, tokenizer, folder / task)


def peak_megabytes(folder: Path, megabytes: float) -> float:
    draw, path = random.Random(0), folder / "rows.csv"
    with path.open("w", newline="") as file:
        writer, written = csv.writer(file), 0
        writer.writerow(["id", "text"])
        while written < megabytes * 1e6:
            text = " ".join(sentence(draw) for _ in range(draw.randint(1, 9)))
            written += writer.writerow([written, text])
    arguments = [
        "classify",
        "--model",
        folder / "classify",
        "--input",
        path,
        "--output",
        folder / "out.csv",
    ]
    return int(subprocess.check_output([sys.executable, "-c", COMMAND, *arguments])) / 1e6


def seconds(folder: Path, task: str, sentences: int) -> float:
    draw = random.Random(0)
    document = " ".join(sentence(draw) for _ in range(sentences))
    options = {"max_new_tokens": 8} if task in ("translate", "summarize") else {}
    loaded, times = crosshead.load(folder / task, task, **options), []
    for _ in range(3):
        start = time.perf_counter()
        loaded((WORDS[0], document) if task == "answer" else document)
        times.append(time.perf_counter() - start)
    return median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=500)
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_models(folder)
        print("| Task | 1,500 sentences, s | 15,000, s | Ratio |\n|---|---|---|---|")
        for task in ("classify", "tag", "answer", "translate", "summarize"):
            short, long = (seconds(folder, task, count) for count in (1_500, 15_000))
            print(f"| {task} | {short:.2f} | {long:.2f} | {long / short:.1f} |", flush=True)
        small, large = (peak_megabytes(folder, size) for size in (0.001, megabytes))
        print(f"\nPeak memory: {small:.0f} MB on 1 kB of CSV, {large:.0f} MB on {megabytes:g} MB")


if __name__ == "__main__":
    main()
