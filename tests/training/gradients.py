"""A batch's gradient. torchrun runs this file, which is quicker to import than the tests."""

import sys

import torch

from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.evaluation.examples import Example
from crosshead.nn import LanguageModel
from crosshead.training.objectives import OBJECTIVES
from crosshead.training.optimisation.trainer import Trainer
from crosshead.training.run.processes import process_group
from crosshead.training.run.settings import settings_of

CPU = torch.device("cpu")
PAIRS = [("a source", "b"), ("another", "c" * 39)]  # with the end token, targets of 2 and 40


def gradient_of(folder, processes, pairs=PAIRS, pass_tokens=1000):
    checkpoint, objective = Checkpoint(folder), OBJECTIVES["summarize"](settings_of({}))
    objective.attach(checkpoint, checkpoint.tokenizer(), CPU)
    units = [one for pair in pairs for one in objective.units(Example(1, *pair))]
    trainer = Trainer(checkpoint.model(LanguageModel), objective, processes)
    trainer.pass_tokens = pass_tokens
    trainer.gradient(units)
    return {name: weight.grad for name, weight in trainer.weights.items()}


if __name__ == "__main__":
    folder = sys.argv[1]
    with process_group(CPU) as processes:
        found = [
            gradient_of(folder, processes, pairs, 1) for pairs in (PAIRS, PAIRS[:1], PAIRS * 2)
        ]
        torch.save(found, f"{folder}/gradients-{processes.rank}.pt")
