"""A progress bar on standard error, for work that turns out to be long."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

DELAY_SECONDS = 1.5
KNOWN_TOTAL = "{l_bar}{bar}| {n:.0f}/{total} [{elapsed}<{remaining}, {rate_fmt}]"
STEPS = "{l_bar}{bar}| step {n}/{total}{postfix}, {remaining} left"
UNKNOWN_TOTAL = "{desc}: {n:.0f} [{elapsed}, {rate_fmt}]"


@contextmanager
def progress_bar(
    name: str, total: int | None, shown: bool | None
) -> Iterator[Callable[[float], object]]:
    """Yields a function that adds to the count. With `shown` None, only a terminal gets a bar."""
    if not (shown or (shown is None and sys.stderr and sys.stderr.isatty())):
        yield lambda done: None  # a bar that is switched off would still slow a short call
        return
    with tqdm(
        desc=name,
        total=total,
        unit=" texts",
        bar_format=KNOWN_TOTAL if total else UNKNOWN_TOTAL,
        delay=0 if shown else DELAY_SECONDS,
        **placement(),
    ) as bar:
        # Fractions of a long text add up with rounding errors, and tqdm warns past the total.
        yield lambda done: bar.update(min(done, total - bar.n) if total else done)


def step_bar(done: int, total: int, may_show: bool) -> "tqdm[Any]":
    """For training, on a terminal. The caller adds the loss and the speed."""
    disable = None if may_show else True
    return tqdm(initial=done, total=total, bar_format=STEPS, disable=disable, **placement())


def placement() -> dict[str, Any]:
    # Some terminals report a size of 0, on which tqdm would draw nothing.
    size = shutil.get_terminal_size()
    return {"leave": False, "ncols": size.columns - 1, "nrows": size.lines}
