"""Large jobs through the command: memory, work that a kill loses, and Ray against plain processes.

python -m benchmarks.bulk DATA [memory] [resume] [replay] [ray]
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.data import read_sst2
from benchmarks.machine import processor_name

COMMAND = sys.executable, "-m", "crosshead"
# The real reading, journal and writing, around a model so small that a million rows take minutes.
TINY = """
import sys, crosshead, pathlib, torch
from tests import tiny
torch.manual_seed(0)
tiny.write(pathlib.Path(sys.argv[1]), "bert", crosshead.nn.SequenceClassifier)
"""
DATASET = """
import sys, ray.data, crosshead.ray
with crosshead.ray.connect("local"):
    scored = crosshead.ray.predict(ray.data.read_csv(sys.argv[1]), "classify")
    scored.write_parquet(sys.argv[2], min_rows_per_file=100_000, ray_remote_args={"num_cpus": 0})
"""


def write_rows(path: Path, texts: list[str], count: int) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(islice(cycle(texts), count))])
    return path


def start(*arguments: object) -> subprocess.Popen:
    return subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.DEVNULL)


def finish(process: subprocess.Popen) -> None:
    if process.wait():
        raise SystemExit(f"failed: {process.args}")


def peak_of(process: subprocess.Popen) -> int:
    """In MiB. A child's own count would begin at this process's peak."""
    peak = 0
    while process.poll() is None:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        peak = max([peak, *(int(one.split()[1]) for one in lines if one.startswith("VmHWM"))])
        time.sleep(0.1)
    finish(process)
    return peak // 1024


def memory(texts: list[str], folder: Path) -> None:
    texts = [text[:40] for text in texts]  # its tokens are letters
    subprocess.run([sys.executable, "-c", TINY, folder / "tiny"], check=True)
    for count in (100_000, 1_000_000):
        source = write_rows(folder / "in.csv", texts, count)
        for suffix, *more in (["csv"], ["parquet"], ["jsonl", "--ray", "local"]):
            began, output = time.perf_counter(), folder / f"out.{suffix}"
            given = "--model", folder / "tiny", "--input", source, "--output", output
            peak = peak_of(start("classify", *given, *more))
            seconds = time.perf_counter() - began
            print(f"{count:,} rows to {suffix} {more}: {peak} MiB, {seconds:.0f} s")


def resume(texts: list[str], folder: Path) -> None:
    """A kill loses the work since the journal last grew, so the longest such wait is the most."""
    source = write_rows(folder / "in.csv", texts, 100_000)
    chat = "--model", "HuggingFaceTB/SmolLM2-360M-Instruct", "--max-new-tokens", 100
    for task in (["classify"], ["translate", "--to", "de"], ["chat", *chat]):
        journal = folder / f"{task[0]}.csv.unfinished" / "results.jsonl"
        process = start(*task, "--input", source, "--output", folder / f"{task[0]}.csv")
        times, size, end = [], 0, time.perf_counter() + 70
        while time.perf_counter() < end:
            if journal.exists() and size != (size := journal.stat().st_size):
                times.append(time.perf_counter())
            time.sleep(0.05)
        process.kill()
        process.wait()
        longest = max(b - a for a, b in zip(times, [*times[1:], end], strict=True))
        rows = sum(len(json.loads(line)) for line in journal.read_bytes().splitlines())
        print(f"{task[0]}: at most {longest:.1f} s are lost; {rows:,} rows were kept in 70 s")


def replay(texts: list[str], folder: Path, count: int = 200_000) -> None:
    """Reading and writing alone: a run that stopped at its last row is resumed."""
    subprocess.run([sys.executable, "-c", TINY, folder / "tiny"], check=True)
    with (source := write_rows(folder / "in.csv", texts, count)).open("a") as file:
        file.write("a,bad,row\n")
    given = "classify", "--model", folder / "tiny", "--input", source, "--output", folder / "a.csv"
    start(*given).wait()
    size = (folder / "a.csv.unfinished" / "results.jsonl").stat().st_size
    began = time.perf_counter()
    finish(start(*given, "--resume", "--on-error", "skip"))
    speed = count / (time.perf_counter() - began)
    print(f"{speed:.0f} rows a second, from a journal of {size / count:.0f} bytes a row")


def ray(texts: list[str], folder: Path, count: int = 150_000) -> None:
    """Whole commands, from start to exit."""
    whole, half = (write_rows(folder / f"{n}.csv", texts, n) for n in (count, count // 2))
    runs = {
        "two plain processes": [(half, f"{at}.csv", "--threads", 1) for at in range(2)],
        "two actors": [(whole, "ray.csv", "--ray", "local")],
    }
    for name, each in runs.items():
        began = time.perf_counter()
        for process in [
            start("classify", "--input", source, "--output", folder / output, *more)
            for source, output, *more in each
        ]:
            finish(process)
        seconds = time.perf_counter() - began
        print(f"{name}: {count:,} rows in {seconds:.1f} s, {count / seconds:.0f} a second")
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", DATASET, whole, folder / "parts"], check=True, capture_output=True
    )
    print(f"crosshead.ray.predict: {count / (time.perf_counter() - began):.0f} rows a second")
    if not (folder / "ray.csv").read_bytes().startswith((folder / "0.csv").read_bytes()):
        raise SystemExit("the results differ")


def main() -> None:
    measures = {one.__name__: one for one in (memory, resume, replay, ray)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("measures", nargs="*", default=list(measures))
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an ordinary install has its bytecode
    print(processor_name())
    for name in arguments.measures:
        with tempfile.TemporaryDirectory() as folder:
            measures[name](read_sst2(arguments.data)[0], Path(folder))


if __name__ == "__main__":
    main()
