"""`--ray`: actors do the predicting, and this process reads and writes as it does without them.

Ray Data cannot be fed from a running program. So one task on this machine reads the input as well,
and forms the same groups.
"""

import logging
import os
import pickle
import signal
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import ray
import ray.data

from ..errors import CrossheadError, OptionError
from ..progress import progress_bar
from ..ray import connect
from ..ray.actors import ActorModel
from ..signals import TERMINATE
from ..tasks.group_runner import GroupRunner, Outcome
from ..tasks.inputs import GROUP_CHARACTERS
from .bulk import Bulk, steady_budget
from .groups import Group, Item, grouped, inputs_of
from .journal import Journal
from .ray_reader import as_block, reader

QUANTISED_GROUPS = 3  # times as large as the steady ones, which other precisions must keep to
QUEUED_BYTES, FEWEST_CPUS = 4 * 2**20, 8  # for each CPU, of which a cluster may yet gain some


@contextmanager
def quietly_connected(address: str) -> Iterator[None]:
    """Connect, without Ray's notices, and keep our own way to stop."""
    stop = signal.getsignal(TERMINATE)
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # or it prints advice to programmers
    with ExitStack() as stack:
        with standard_error_hidden():
            stack.enter_context(connect(address))
        signal.signal(TERMINATE, stop)
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        yield


@contextmanager
def standard_error_hidden() -> Iterator[None]:
    """Also from C++, where Ray announces its log level."""
    with open(os.dup(2), "wb") as shown, open(os.devnull, "wb") as hidden:
        os.dup2(hidden.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(shown.fileno(), 2)


class RayBulk(Bulk):
    """`reopen` gives the input's items again, in another process."""

    def __init__(
        self,
        model: ActorModel,
        reopen: Callable[[], Iterator[Item]],
        journal: Journal | None,
        skips: bool,
        total: int | None,
    ) -> None:
        super().__init__(model.task, journal, skips, total)
        self._remote, self._reopen = model, reopen

    def _outcomes(self, items: Iterator[Item]) -> Iterator[tuple[Group, Sequence[Outcome]]]:
        budget = steady_budget(self._model)
        budget *= QUANTISED_GROUPS if self._model.runtime.quantised else 1
        budget = GROUP_CHARACTERS if self._remote.on_gpu else budget
        groups = grouped(items, lambda: budget, self._skips)
        if not (first := next(groups, None)):
            return
        blocks = self._blocks(reader(self._reopen, self.resumed, budget, self._skips, os.getcwd()))
        with progress_bar(self._model.name, self._total, None) as advance:
            for group in chain([first], groups):
                checksum, outcomes = next(blocks, (None, []))
                if checksum != checksum_of(inputs_of(group[0])):
                    raise CrossheadError(f"The input changed as it was read: {group[0][0].place}.")
                advance(len(group[0]))
                yield group, outcomes
            next(blocks, None)  # which lets Ray finish

    def _blocks(self, read: Callable[[Any], Iterator[Any]]) -> Iterator[tuple[int, Any]]:
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.target_max_block_size = 1  # so that each group is a block
        # Or the reader would run ahead of the actors until Ray's whole store was full.
        cpus = max(ray.cluster_resources().get("CPU", 0), FEWEST_CPUS)
        limits = context.execution_options.resource_limits
        context.execution_options.resource_limits = limits.copy(
            object_store_memory=cpus * QUEUED_BYTES
        )
        context.enable_progress_bars = context.print_on_execution_start = False
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        groups = ray.data.from_items([0]).map_batches(
            read, batch_size=None, num_cpus=0, label_selector=here
        )
        done = self._remote.apply(groups, predict_groups, None, spare_cpus=0, batch_size=None)
        try:
            for block in done.iter_batches(batch_size=None, batch_format="pyarrow"):
                yield from map(pickle.loads, block["group"].to_pylist())
        except Exception as error:  # Ray's own classes, mixed with those of what failed in it
            cause = getattr(error, "cause", error)
            cause = cause.__cause__ if isinstance(cause.__cause__, CrossheadError) else cause
            last_line = str(cause).strip().rpartition("\n")[2]
            raise OptionError("Ray stopped: {}", last_line or type(cause).__name__) from error


def predict_groups(runner: GroupRunner, block: Any) -> Any:
    groups = map(pickle.loads, block["group"].to_pylist())
    return as_block([(checksum_of(inputs), runner.run(inputs)) for inputs in groups])


def checksum_of(inputs: list[Any]) -> int:
    return zlib.crc32(ascii(inputs).encode())
