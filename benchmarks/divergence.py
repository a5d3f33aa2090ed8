"""How far each rounding moves SmolLM2's next-token distribution from float32's, on WMT14 news.

python -m benchmarks.divergence DATA_FOLDER [--passages 8]

All read the same tokens. Bits a weight count everything that is kept: scales, tables and outliers.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import llama_cpp
import torch
from torch import Tensor

import crosshead
from benchmarks.engines import Setting
from benchmarks.engines.llama import FORMATS, Model
from benchmarks.machine import processor_name
from benchmarks.measure import ensure_converted
from benchmarks.workloads import WORKLOADS
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.nn import Packed
from crosshead.runtime.int8_primitives import QuantisedLinear
from crosshead.runtime.vocabulary import QuantisedEmbedding

WORKLOAD = replace(WORKLOADS["decoder-prompt"], bulk=False)

Reader = Callable[[list[int]], Tensor]  # tokens to the logits after each


def ours(precision: str) -> tuple[Reader, int]:
    """With the bytes of its weights."""
    model = crosshead.load(WORKLOAD.model, "generate", precision=precision, device="cpu").model
    size = sum(one.nbytes for one in model.parameters())
    for module in model.modules():
        if isinstance(module, QuantisedLinear):
            size += module.matrix.memory[1]
        elif isinstance(module, QuantisedEmbedding):
            size += module.rows.nbytes + module.steps.nbytes
    return lambda ids: model(torch.tensor(ids), Packed([len(ids)])), size


def theirs(precision: str) -> tuple[Reader, int]:
    model = Model(WORKLOAD, Setting(precision, torch.get_num_threads()))

    def read(ids: list[int]) -> Tensor:
        llama_cpp.llama_memory_clear(model.memory, False)
        return torch.tensor(model.logits([(token, at, 0, True) for at, token in enumerate(ids)]))

    return read, llama_cpp.llama_model_size(model.model)


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--passages", type=int, default=8, help="of 512 tokens each")
    given = parser.parse_args()
    ensure_converted(WORKLOAD, "llama.cpp", given.data)
    tokenizer = Checkpoint(WORKLOAD.model).tokenizer()
    texts = WORKLOAD.read(given.data)[0][: given.passages]
    passages = [list(tokenizer.encode(text).ids) for text in texts]
    exact, size = ours("float32")
    expected, weights = torch.cat([exact(ids).log_softmax(-1) for ids in passages]), size / 4
    print(f"{processor_name()}, {len(expected):,} tokens\n")
    print("| Weights | Bits a weight | KL divergence | Same top token |\n|---|--:|--:|--:|")
    for precision, format_name in FORMATS.items():
        for name, load in ((f"Crosshead {precision}", ours), (f"llama.cpp {format_name}", theirs)):
            read, size = load(precision)
            actual = torch.cat([read(ids).log_softmax(-1) for ids in passages])
            divergence = (expected.exp() * (expected - actual)).sum(-1).mean()
            same = (actual.argmax(-1) == expected.argmax(-1)).double().mean()
            print(
                f"| {name} | {8 * size / weights:.2f} | {divergence:.4f} | {same:.1%} |", flush=True
            )


if __name__ == "__main__":
    main()
