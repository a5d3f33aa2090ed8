"""What shared prefixes, drafts and giving up busy cores gain, each against ourselves without it.

python -m benchmarks.decoding DATA_FOLDER [--only prefixes drafts busy] [--rounds 3]
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import crosshead
from benchmarks.data import read_multi30k, read_sst2, read_wmt14
from crosshead.runtime import decoding

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
INSTRUCTION_TOKENS = 300
TRANSLATING = """
import sys, time, crosshead
threads = int(sys.argv[1]) or None
translate = crosshead.load("google-t5/t5-small", "translate", target="de", threads=threads)
print(flush=True)
texts, start = sys.stdin.read().splitlines(), time.perf_counter()
translate(texts, beams=1)
print(time.perf_counter() - start)
"""


def compare(name: str, setting: str, work: Callable[[], Any], rounds: int) -> None:
    """Time the work with one of `decoding`'s settings at zero, and as it is."""
    seconds: dict[int, list[float]] = {0: [], getattr(decoding, setting): []}
    results = []
    for value in list(seconds) * rounds:
        with mock.patch.object(decoding, setting, value):
            start = time.perf_counter()
            results.append(work())
            seconds[value].append(time.perf_counter() - start)
    without, with_it = map(median, seconds.values())
    same = "identical" if all(one == results[0] for one in results) else "DIFFERENT"
    print(f"{name}: {without:.2f} to {with_it:.2f} s, {without / with_it:.2f} times; {same}")


def prefixes(folder: Path, rounds: int) -> None:
    chat = crosshead.load(MODEL, "chat", temperature=0, progress=False)
    news = chat.tokenizer.split(" ".join(read_wmt14(folder)[0][:40])).ids
    system = chat.tokenizer.decode(news[:INSTRUCTION_TOKENS])
    rows = read_sst2(folder)[0][:100]
    compare("100 rows", "PREFIX_BYTES", lambda: chat(rows, system=system, max_new_tokens=8), rounds)


def drafts(folder: Path, rounds: int) -> None:
    chat = crosshead.load(MODEL, "chat", temperature=0, max_new_tokens=150, progress=False)
    news = read_wmt14(folder)[0]
    paragraphs = [" ".join(news[at : at + 4]).replace(" the ", " teh ", 3) for at in (10, 50, 90)]
    asked = {
        "correcting": [
            f"Correct the spelling, and change nothing else:\n\n{x}" for x in paragraphs
        ],
        "free writing": ["Tell a story about a lighthouse.", "Explain why the sky is blue."],
    }
    for name, texts in asked.items():
        compare(name, "DRAFT_ROWS", lambda: list(map(chat, texts)), rounds)  # noqa: B023
    extract = crosshead.load(MODEL, "extract", fields="person,place,year:integer")
    compare("extracting", "DRAFT_ROWS", lambda: list(map(extract, news[10:16])), rounds)


@contextmanager
def one_core_taken() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            yield
        finally:
            other.kill()


def translating(texts: list[str], threads: int, processes: int) -> float:
    """The seconds of the slowest of some processes side by side. 0 threads is the default."""
    command, pipe = [sys.executable, "-c", TRANSLATING, str(threads)], subprocess.PIPE
    running: list[Any] = [
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) for _ in range(processes)
    ]
    for process in running:
        process.stdout.readline()
    for process in running:
        with process.stdin:
            process.stdin.write("\n".join(texts))
    seconds = max(float(process.stdout.read()) for process in running)
    for process in running:
        process.wait()
    return seconds


def busy(folder: Path, rounds: int) -> None:
    texts = read_multi30k(folder)[0][:200]

    def report(name: str, processes: int) -> None:
        runs = [[translating(texts, count, processes) for count in (1, 0)] for _ in range(rounds)]
        one, default = map(median, zip(*runs, strict=True))
        print(f"{name}: one thread {one:.2f} s, the default {default:.2f} s, {default / one:.2f}")

    report("alone", 1)
    report("two of ours", 2)
    with one_core_taken():
        report("beside another program", 1)


def main() -> None:
    """Run the parts that the arguments name."""
    parts = {part.__name__: part for part in (prefixes, drafts, busy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    for name in given.only:
        parts[name](given.data, given.rounds)


if __name__ == "__main__":
    main()
