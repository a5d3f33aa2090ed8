"""Where models converted for the peers are kept between runs, each with its tokenizer."""

from importlib import metadata
from pathlib import Path

from tokenizers import Tokenizer

from benchmarks.machine import instruction_set
from benchmarks.workloads import Workload

CACHE = Path(__file__).resolve().parent.parent / "build" / "benchmarks"


def converted_folder(workload: Workload) -> Path:
    """Name the folder so that a new release of the peer, or another processor, converts afresh."""
    peer = f"{workload.peer}-{metadata.version(workload.peer)}-{instruction_set()}"
    return CACHE / peer / workload.model.replace("/", "--")


def bare_tokenizer(workload: Workload) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(converted_folder(workload) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(workload.limit)
    return tokenizer
