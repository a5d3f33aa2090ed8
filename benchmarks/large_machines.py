"""SmolLM2-360M's shape on a GPU against transformers, and on more and more cores.

python -m benchmarks.large_machines [--only gpu cores]

The weights are random, so nothing is downloaded. With drafts off, time does not depend on them.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import torch
import transformers

from benchmarks.machine import processor_name
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.decoding import Options, Request
from crosshead.nn import LanguageModel
from crosshead.runtime import decoding, kernels
from crosshead.runtime.settings import Runtime
from crosshead.runtime.threads import default_threads

SHAPE = {
    "hidden_size": 960,
    "intermediate_size": 2560,
    "num_hidden_layers": 32,
    "vocab_size": 49152,
}
SHAPE |= {"num_attention_heads": 15, "num_key_value_heads": 5, "tie_word_embeddings": True}


def prompts(streams: int, length: int) -> torch.Tensor:
    return torch.randint(3, 40_000, (streams, length), generator=torch.Generator().manual_seed(0))


def ours(folder: str, runtime: Runtime) -> Callable[[torch.Tensor, int], object]:
    model = Checkpoint(folder).model(LanguageModel, runtime.convert)

    def write(ids: torch.Tensor, count: int) -> object:
        options = Options(max_new_tokens=count, end_tokens=())
        requests = [Request((), tuple(row), options) for row in ids.tolist()]
        with runtime.lock():
            return list(decoding.generate(model, runtime, requests))

    return write


def seconds(*contenders: Callable[[], object]) -> list[float]:
    """The median of three rounds in turn, after one to warm up."""

    def timed(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    rounds = [list(map(timed, contenders)) for _ in range(4)]
    return list(map(median, zip(*rounds[1:], strict=True)))


def gpu(folder: str) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="bfloat16").cuda()
    write = ours(folder, Runtime("bfloat16", "cuda"))

    def theirs(ids: torch.Tensor, count: int) -> object:
        options = {"max_new_tokens": count, "min_new_tokens": count, "pad_token_id": 0}
        return model.generate(ids.cuda(), do_sample=False, **options).tolist()

    print(f"{torch.cuda.get_device_name()}, transformers {transformers.__version__}\n")
    print("| Streams | Crosshead, tokens/s | transformers | Ratio |\n|--:|--:|--:|--:|")
    for streams in (1, 16):
        ids, count = prompts(streams, 16), 128
        own, other = seconds(partial(write, ids, count), partial(theirs, ids, count))
        speeds = f"{streams * count / own:,.0f} | {streams * count / other:,.0f}"
        print(f"| {streams} | {speeds} | {other / own:.1f}× |", flush=True)


def cores(folder: str) -> None:
    most = default_threads()
    runtimes = [Runtime(precision, "cpu", most) for precision in ("int8", "int4")]
    int8, int4 = (ours(folder, runtime) for runtime in runtimes)
    print(f"\n{processor_name()}, {kernels.instruction_set()}, in tokens a second\n")
    print("| Threads | A prompt of 512 | One stream | The same in int4 | 16 streams |")
    print("|--:|--:|--:|--:|--:|")
    works = [(int8, 1, 512, 1), (int8, 1, 4, 32), (int4, 1, 4, 32), (int8, 16, 1, 16)]
    for threads in (1 << power for power in range(most.bit_length())):
        for runtime in runtimes:
            runtime.threads = runtime.engine.threads = threads
        times = seconds(*(partial(run, prompts(*size), count) for run, *size, count in works))
        tokens = (streams * max(length, count) for _, streams, length, count in works)
        speeds = " | ".join(f"{count / one:,.0f}" for count, one in zip(tokens, times, strict=True))
        print(f"| {threads} | {speeds} |", flush=True)


@torch.inference_mode()
def main() -> None:
    parts = {part.__name__: part for part in (gpu, cores)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    names = parser.parse_args().only
    decoding.DRAFT_ROWS = 0
    with tempfile.TemporaryDirectory() as folder:
        config = transformers.LlamaConfig(**SHAPE)
        transformers.LlamaForCausalLM(config).bfloat16().save_pretrained(folder)
        for name in names:
            parts[name](folder)


if __name__ == "__main__":
    main()
