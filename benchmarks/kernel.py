"""The linear kernel's rate on the shapes that models have, with rotating and rounding counted.

python -m benchmarks.kernel [--threads 2]
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import torch

from benchmarks.machine import processor_name
from crosshead.nn.primitives import Linear
from crosshead.runtime import kernels
from crosshead.runtime.quantise import Quantiser

SHAPES = [(384, 768, 3072), (384, 3072, 768), (96, 512, 32128), (24, 768, 3072), (1, 512, 32128)]


def rate(layer: torch.nn.Module, x: torch.Tensor, outputs: int) -> float:
    """Billions of operations a second, counting a multiply and an add as two."""
    times = []
    for _ in range(40):
        start = time.perf_counter()
        layer(x)
        times.append(time.perf_counter() - start)
    return 2 * x.numel() * outputs / median(times) / 1e9


def roof(instruction_set: str, threads: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        program, source = f"{folder}/roof", Path(__file__).with_name("roof.cpp")
        subprocess.run(["g++", "-O2", "-fopenmp", source, "-o", program], check=True)
        return float(subprocess.check_output([program, instruction_set, str(threads)]))


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    threads, name = parser.parse_args().threads, kernels.instruction_set()
    if name is None:
        raise SystemExit("The kernels are not available.")
    torch.set_num_threads(threads)
    print(f"{processor_name()}, {name} kernels, {threads} threads")
    most = roof(name, threads)
    print(f"The roof, on registers alone, is {most:.0f} GOP/s.\n")
    print("| Rows, inputs, outputs | int8, GOP/s | Of the roof | PyTorch float32 |")
    print("|---|--:|--:|--:|")
    for rows, inputs, outputs in SHAPES:
        plain, x = Linear(inputs, outputs), torch.randn(rows, inputs)
        quantised = Quantiser(kernels.engine(name, threads)).int8(plain)
        ours, theirs = (rate(layer, x, outputs) for layer in (quantised, plain))
        print(f"| {rows}, {inputs}, {outputs} | {ours:.0f} | {ours / most:.0%} | {theirs:.0f} |")


if __name__ == "__main__":
    main()
