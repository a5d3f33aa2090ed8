"""The processes that share a run: one, or as many as torchrun started."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from ...errors import CrossheadError, logger

Outcome = TypeVar("Outcome")
LONGEST_WAIT = timedelta(hours=6)  # while the first process prepares, saves or scores


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def total(self, numbers: Sequence[float]) -> list[float]:
        if self.count == 1:
            return list(numbers)
        sums = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def by_first(self, work: Callable[[], Outcome]) -> Outcome:
        """The first process does it, and all get its outcome or its error."""
        if self.count == 1:
            return work()
        shared: list[Any] = [None]
        if self.is_first:
            try:
                shared[0] = work()
            except CrossheadError as error:
                shared[0] = error
        distributed.broadcast_object_list(shared, device=self.device)
        if isinstance(shared[0], CrossheadError):
            raise shared[0]
        return shared[0]


@contextmanager
def joined(device: torch.device) -> Iterator[Processes]:
    """Join the group that torchrun describes, or the one that the caller has already made."""
    ours = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized()
    if ours:
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        backend = "nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=LONGEST_WAIT)
    if not (distributed.is_available() and distributed.is_initialized()):
        yield Processes(device)
        return
    processes = Processes(device, distributed.get_rank(), distributed.get_world_size())

    def speaks(record: logging.LogRecord) -> bool:
        return processes.is_first

    logger.addFilter(speaks)
    try:
        yield processes
    finally:
        logger.removeFilter(speaks)
        if ours:
            distributed.destroy_process_group()
