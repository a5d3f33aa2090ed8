"""Where models converted for the peers are kept between runs."""

from importlib import metadata
from pathlib import Path

from benchmarks.machine import instruction_set
from benchmarks.workloads import Workload

CACHE = Path(__file__).resolve().parent.parent / "build" / "benchmarks"


def converted_folder(workload: Workload) -> Path:
    """Name the folder so that a new release of the peer, or another processor, converts afresh."""
    peer = f"{workload.peer}-{metadata.version(workload.peer)}-{instruction_set()}"
    return CACHE / peer / workload.model.replace("/", "--")
