"""Where models converted for the peers are kept between runs, each with its tokenizer."""

from importlib import metadata
from pathlib import Path

from tokenizers import Tokenizer

from benchmarks.machine import instruction_set
from benchmarks.workloads import Workload

CACHE = Path(__file__).resolve().parent.parent / "build" / "benchmarks"
PACKAGES = {"llama.cpp": "llama-cpp-python"}


def converted_folder(workload: Workload, peer: str) -> Path:
    """Name the folder so that a new release of the peer, or another processor, converts afresh."""
    release = f"{peer}-{metadata.version(PACKAGES.get(peer, peer))}-{instruction_set()}"
    return CACHE / release / workload.model.replace("/", "--")


def bare_tokenizer(workload: Workload, peer: str) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(converted_folder(workload, peer) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(workload.limit)
    return tokenizer
