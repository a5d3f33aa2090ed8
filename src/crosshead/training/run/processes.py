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

from ...errors import CrossheadError, OptionError, logger

Outcome = TypeVar("Outcome")
LONGEST_WAIT = timedelta(hours=6)  # while the first process prepares, saves or scores


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def total(self, numbers: Sequence[float]) -> list[float]:
        if self.count == 1:
            return list(numbers)
        sums = torch.tensor(numbers, dtype=torch.float64, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def on_main(self, work: Callable[[], Outcome]) -> Outcome:
        """Run `work` on rank 0, and broadcast its result or its error to every process."""
        if self.count == 1:
            return work()
        shared: list[Any] = [None]
        if self.is_main:
            try:
                shared[0] = work()
            except CrossheadError as error:
                shared[0] = error
        distributed.broadcast_object_list(shared, device=self.device)
        if isinstance(shared[0], CrossheadError):
            raise shared[0]
        return shared[0]


@contextmanager
def process_group(device: torch.device) -> Iterator[Processes]:
    """Join the group that torchrun describes, or the one that the caller has already made."""
    ours = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized()
    if ours:
        if device.type == "mps":  # it has no float64 for `total`, and there is only one
            raise OptionError(
                "Apple's GPU trains in one process. Start without torchrun, or use {device:'cpu'}."
            )
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        backend = "nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=LONGEST_WAIT)
    if not (distributed.is_available() and distributed.is_initialized()):
        yield Processes(device)
        return
    processes = Processes(device, distributed.get_rank(), distributed.get_world_size())

    def logs_here(record: logging.LogRecord) -> bool:
        return processes.is_main

    logger.addFilter(logs_here)
    try:
        yield processes
    finally:
        logger.removeFilter(logs_here)
        if ours:
            distributed.destroy_process_group()
