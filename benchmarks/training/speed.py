"""Training's speed beside its peers': python -m benchmarks.training.speed DATA [NAME ...]

Every measurement is a process of its own, and the sides take turns.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from ..machine import processor_name
from . import peers


class Enough(Exception):
    pass


def steps_of_ours(size, *arguments, **settings) -> dict[str, float]:
    """Times the steps of a real run, and stops it there."""
    import crosshead
    from crosshead.training.optimisation.trainer import Trainer

    marks, gradient = [], Trainer.gradient

    def timed(trainer, batch, *rest):
        marks.append((time.perf_counter(), size(batch)))
        if len(marks) == peers.WARM_STEPS + peers.TIMED_STEPS:
            raise Enough
        return gradient(trainer, batch, *rest)

    Trainer.gradient = timed
    with tempfile.TemporaryDirectory() as out, contextlib.suppress(Enough):
        crosshead.train(*arguments, out, steps=10_000, valid_fraction=0.002, **settings)
    return {"pace": peers.pace(marks)}


def our_fine_tune(folder: Path) -> dict[str, float]:
    from crosshead.training.linear_probe import stage

    stage.WARM_START_UNITS = 100  # it precedes the steps, and is not timed
    return steps_of_ours(len, "classify", folder / "banking77" / "train.csv", model=peers.MINILM)


def our_scratch(folder: Path) -> dict[str, float]:
    english, german = (peers.multi30k_file(folder, "train", one) for one in ("en", "de"))
    return steps_of_ours(
        lambda batch: sum(len(unit.targets) for unit in batch),
        *("translate", english),
        target_file=german,
        scratch="tiny",
    )


def our_frozen(folder: Path) -> dict[str, float]:
    import crosshead

    with tempfile.TemporaryDirectory() as out:
        train, test = (folder / "banking77" / f"{split}.csv" for split in ("train", "test"))
        crosshead.train("classify", train, out, model=peers.MINILM, freeze=True)
        return {"accuracy": crosshead.evaluate("classify", test, out)["accuracy"]}


COMPARISONS = {  # the figure compared, its unit, and the sides with ours first
    "frozen": ("seconds", "s for the process", [our_frozen, peers.frozen]),
    "fine-tune": ("pace", "examples/s", [our_fine_tune, peers.trainer, peers.grouped_trainer]),
    "scratch": ("pace", "target tokens/s", [our_scratch, peers.plain_loop]),
}
SIDES = {side.__name__: side for *_, sides in COMPARISONS.values() for side in sides}


def measure(side: str, folder: Path) -> dict[str, float]:
    command = [sys.executable, "-m", __spec__.name, str(folder), "--side", side]
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    if done.returncode:
        sys.exit(done.stderr)
    return {**json.loads(done.stdout.splitlines()[-1]), "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(COMPARISONS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--side", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.side:
        print(json.dumps(SIDES[given.side](given.data)))
        return
    print(processor_name())
    for name in given.names or COMPARISONS:
        figure, unit, sides = COMPARISONS[name]
        rounds = [[measure(one.__name__, given.data) for one in sides] for _ in range(given.rounds)]
        ours = median(one[0][figure] for one in rounds)
        for side, results in zip(sides, zip(*rounds, strict=True), strict=True):
            each = [round(result[figure], 1) for result in results]
            quality = f", accuracy {results[0]['accuracy']:.2f}" if "accuracy" in results[0] else ""
            print(
                f"{name}, {side.__name__}: {median(each):,} {unit} {each}{quality}; "
                f"ours is {ours / median(each):.2f} times that",
                flush=True,
            )


if __name__ == "__main__":
    main()
