"""From a fresh process to its first label or token, with the model cached.

python -m benchmarks.startup [--rounds 5]
"""

import argparse
import os
import subprocess
import sys
import time
from statistics import median

from benchmarks.machine import processor_name
from benchmarks.workloads import WORKLOADS

MODEL, TEXT = WORKLOADS["classify-bulk"].model, "A warm, funny film."
PIPELINE = f"""import transformers
print(transformers.pipeline("text-classification", {MODEL!r})({TEXT!r})[0]["label"])"""
CHAT = (
    "--model",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "--max-new-tokens",
    "1",
    "--temperature",
    "0",
)
# Each with what it must print. The last is the floor for all.
COMMANDS = {
    "crosshead classify": (["-m", "crosshead", "classify", TEXT], "POSITIVE"),
    "transformers' pipeline": (["-c", PIPELINE], "POSITIVE"),
    "crosshead chat, SmolLM2-360M": (["-m", "crosshead", "chat", "Hi", *CHAT], "Hello"),
    "import torch": (["-c", "import torch; print('done')"], "done"),
}


def first_line(arguments: list[str], expected: str, offline: bool) -> tuple[float, int]:
    """The seconds until it is printed, and the whole process's peak memory in MiB."""
    # The first run leaves the bytecode that an ordinary install has.
    environment = os.environ | {"HF_HUB_OFFLINE": str(int(offline)), "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-u", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        text=True,
    ) as process:
        line, seconds = process.stdout.readline(), time.perf_counter() - start
        usage = os.wait4(process.pid, 0)[2]
    if not line.startswith(expected):
        sys.exit(f"python {' '.join(arguments)} printed {line!r}")
    return seconds, usage.ru_maxrss // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    for command in COMMANDS.values():  # downloads; after it, neither side waits for the network
        first_line(*command, offline=False)
    runs = [[first_line(*one, offline=True) for one in COMMANDS.values()] for _ in range(rounds)]
    print(f"{processor_name()}, median of {rounds}\n")
    print("| Fresh process | Seconds | Peak MiB |\n|---|--:|--:|")
    for name, own in zip(COMMANDS, zip(*runs, strict=True), strict=True):
        seconds, memory = map(median, zip(*own, strict=True))
        print(f"| {name} | {seconds:.2f} | {memory:.0f} |")


if __name__ == "__main__":
    main()
