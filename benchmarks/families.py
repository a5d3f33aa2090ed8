"""How often int8's top prediction for a token is float32's, on one published model of each family.

python -m benchmarks.families DATA_FOLDER [--only MODEL ...]

Both read the same tokens, so that one near-tie does not change all that follows it.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor

import crosshead
from benchmarks.data import read_wmt14
from benchmarks.machine import processor_name
from crosshead.nn import Packed
from crosshead.runtime import kernels

SENTENCES = 96
MASK_EVERY = 7
TASKS = {
    "dslim/bert-base-NER": "tag",
    "distilbert/distilbert-base-uncased": "fill",
    "FacebookAI/roberta-base": "fill",
    "FacebookAI/xlm-roberta-base": "fill",
    "distilbert/distilgpt2": "generate",
    "openai-community/gpt2": "generate",
    "google-t5/t5-small": "translate",
    "google/flan-t5-small": "translate",
    "facebook/bart-large-cnn": "summarize",
    "answerdotai/ModernBERT-base": "fill",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "generate",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "generate",
}


def inputs(
    task: crosshead.Task, english: list[str], german: list[str]
) -> Iterator[list[list[int]]]:
    """The model's one sequence, or its source and target."""

    def ids(text: str) -> list[int]:
        return list(task.tokenizer.encode(text).ids)

    start = [task.model.body.config.start_token]
    if task.name == "summarize":  # the target is the opening of each eight sentences
        for at in range(0, len(english), 8):
            yield [ids(" ".join(english[at : at + 8])), start + ids(" ".join(english[at : at + 3]))]
        return
    for text, translation in zip(english, german, strict=True):
        if task.name == "translate":
            yield [ids(f"translate English to German: {text}"), start + ids(translation)[:-1]]
            continue
        tokens = ids(text)
        if task.name == "fill":
            for at in range(3, len(tokens) - 1, MASK_EVERY):
                tokens[at] = task.tokenizer.special_id("mask")
        yield [tokens]


@torch.inference_mode()
def predictions(model: str, precision: str, english: list[str], german: list[str]) -> Tensor:
    task = crosshead.load(model, TASKS[model], precision=precision)
    if task.precision != precision:
        raise SystemExit("The kernels are not available, so there is no int8 to measure.")
    return torch.cat(
        [
            task.model(*map(torch.tensor, rows), *(Packed([len(row)]) for row in rows)).argmax(-1)
            for rows in inputs(task, english, german)
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=TASKS, default=TASKS, metavar="MODEL")
    arguments = parser.parse_args()
    english, german = (side[:SENTENCES] for side in read_wmt14(arguments.folder))
    print(f"{processor_name()}, {kernels.instruction_set()} kernels\n")
    print("| Model | Tokens | Same top prediction |\n|---|--:|--:|")
    for model in arguments.only:
        rounded, exact = (predictions(model, one, english, german) for one in ("int8", "float32"))
        same = (rounded == exact).double().mean()
        print(f"| {model} | {len(exact):,} | {same:.1%} |", flush=True)


if __name__ == "__main__":
    main()
