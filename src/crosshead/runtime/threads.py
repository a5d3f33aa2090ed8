"""How many threads this process can really run at once."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import torch


def default_threads(root: Path = Path("/")) -> int:
    """PyTorch's count of cores, cut down to what a container or `taskset` allows."""
    limits = [torch.get_num_threads(), *quotas(root)]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    return max(1, min(limits))


def quotas(root: Path) -> Iterator[int]:
    """The CPU quota of our control group and of each one above it, in cores."""
    groups = {Path()}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text("utf-8").splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(name.lstrip("/"))
                groups |= {own, *own.parents}
    mount = root / "sys/fs/cgroup"
    for group in groups:
        version_2 = [mount / group / "cpu.max"]
        version_1 = [mount / "cpu" / group / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in (version_2, version_1):
            with suppress(OSError, ValueError):  # absent, or "max"
                quota, period = (
                    int(word) for file in files for word in file.read_text("utf-8").split()
                )
                if quota > 0:
                    yield math.ceil(quota / period)
