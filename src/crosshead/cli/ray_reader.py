"""The task that feeds Ray with a command's input. It is apart so that it starts without PyTorch."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import chdir, suppress
from itertools import islice
from typing import Any

import pyarrow

from ..errors import CrossheadError
from .groups import Item, grouped, inputs_of


def reader(
    reopen: Callable[[], Iterator[Item]], resumed: int, budget: int, skips: bool, folder: str
) -> Callable[[Any], Iterator[Any]]:
    """What gives a block for each group after the first `resumed` rows. Paths start at `folder`."""

    def read(_: Any) -> Iterator[Any]:
        with chdir(folder), suppress(CrossheadError):  # the command meets the same, and reports it
            for group, _ in grouped(islice(reopen(), resumed, None), lambda: budget, skips):
                yield as_block([inputs_of(group)])

    return read


def as_block(groups: list[Any]) -> Any:
    """As pickles, which carry any text and any error unchanged."""
    return pyarrow.table(
        {"group": pyarrow.array(map(pickle.dumps, groups), pyarrow.large_binary())}
    )
