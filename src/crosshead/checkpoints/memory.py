"""Refuses a model that would not fit in memory, before any of its weights is read."""

import os
from contextlib import suppress
from pathlib import Path

import torch

from ..errors import CrossheadError

SMALL = 2**28  # bytes, about what PyTorch itself takes
CONTAINER_LIMITS = ("sys/fs/cgroup/memory.max", "sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_bytes(device: torch.device, root: Path = Path("/")) -> int:
    """What the machine has free, within a container's limit and the process's own."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    import psutil

    process = psutil.Process(os.getpid())
    free, used = [psutil.virtual_memory().available], process.memory_info()
    for name in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            free.append(int((root / name).read_bytes()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(limit - used.vms)
    return max(min(free), 0)


def require_memory(needed: int, precision: str, device: torch.device) -> None:
    if needed > SMALL and needed > (free := free_bytes(device)):
        raise CrossheadError(
            f"it needs {needed / 1e9:.1f} GB of memory in {precision}, and {free / 1e9:.1f} GB is "
            "free. Close other programs, or choose a smaller model or precision."
        )
