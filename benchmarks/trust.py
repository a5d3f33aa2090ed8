"""What the check of translations mends, what it flags, and what it costs.

python -m benchmarks.trust DATA_FOLDER [--only everyday multi30k wmt14] [--model M]

everyday.txt holds sentences that a model wrote for this purpose. A line that begins with ! is one
whose raw translation by t5-small is invented; those labels are model-labelled too.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import sacrebleu

import crosshead
from benchmarks.data import read_lines, read_multi30k, read_wmt14
from crosshead.tasks.grounding import Source
from crosshead.tasks.plans import together
from crosshead.tasks.task import groups


def everyday(translate: crosshead.Translator) -> None:
    """Print each sentence that is invented, changed or flagged, for a reader to judge."""
    lines = read_lines(Path(__file__).with_name("everyday.txt"))
    texts = [line.removeprefix("!") for line in lines]
    raw, checked = (translate(texts, check=check) for check in (False, True))
    changed = flagged = 0
    for line, before, after in zip(lines, raw, checked, strict=True):
        if line[0] == "!" or after.needs_review or after.text != before.text:
            print(f"{line} | {before.text} | {after.text}{' | flagged' * after.needs_review}")
        if line[0] == "!":
            flagged += after.needs_review
            changed += not after.needs_review and after.text != before.text
    invented = sum(line[0] == "!" for line in lines)
    print(f"everyday: {invented} invented; {changed} replaced, {flagged} flagged")


@contextmanager
def unwatched() -> Iterator[None]:
    """`check=False` still measures grounding, and that belongs to the cost."""
    with mock.patch("crosshead.tasks.translate.watched", lambda one, place: Source(one, *place)):
        yield


def translating(
    translate: crosshead.Translator, texts: list[str], check: bool, results: list[Any]
) -> Iterator[bool]:
    """Do what a call does, pausing after each output of the model."""
    planner = translate.planner({"check": check})
    for group in groups(texts):
        plan, outputs = together(map(planner, group)), None
        try:
            while True:
                units = plan.send(outputs)
                outputs = [None] * len(units)
                for index, output in translate.run(units):
                    outputs[index] = output
                    yield True
        except StopIteration as finished:
            results += finished.value


def corpus(
    translate: crosshead.Translator, name: str, texts: list[str], references: Sequence[str]
) -> None:
    """Print BLEU and time without the check and with it, and the share that is flagged.

    A machine's speed drifts by more than the check costs, so the two runs take turns.
    """
    results: dict[bool, list[crosshead.Generation]] = {False: [], True: []}
    seconds = {False: 0.0, True: 0.0}
    runs = {check: translating(translate, texts, check, results[check]) for check in results}
    while runs:
        check = min(runs, key=seconds.__getitem__)
        with translate.predicting(), nullcontext() if check else unwatched():
            began = time.perf_counter()
            if not next(runs[check], False):
                del runs[check]
            seconds[check] += time.perf_counter() - began
    raw, checked = (
        sacrebleu.corpus_bleu([one.text for one in own], [references]).score
        for own in results.values()
    )
    flagged = sum(one.needs_review for one in results[True])
    print(
        f"{name}: {flagged} of {len(texts)} flagged ({flagged / len(texts):.1%}); "
        f"BLEU {raw:.2f} to {checked:.2f}; {seconds[False]:.1f} to {seconds[True]:.1f} s "
        f"({seconds[True] / seconds[False] - 1:+.1%})"
    )


def main() -> None:
    """Run the parts that the arguments name."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=["everyday", "multi30k", "wmt14"])
    parser.add_argument("--model", default="google-t5/t5-small")
    given = parser.parse_args()
    translate = crosshead.load(given.model, task="translate", target="de", progress=False)
    translate("The model is warm.")
    if "everyday" in given.only:
        everyday(translate)
    if "multi30k" in given.only:
        corpus(translate, "multi30k", *read_multi30k(given.data, "val"))
    if "wmt14" in given.only:
        corpus(translate, "wmt14", *read_wmt14(given.data))


if __name__ == "__main__":
    main()
