"""A progress bar on standard error, for work that turns out to be long."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

DELAY_SECONDS = 1.5
KNOWN_TOTAL = "{l_bar}{bar}| {n:.0f}/{total} [{elapsed}<{remaining}, {rate_fmt}]"
UNKNOWN_TOTAL = "{desc}: {n:.0f} [{elapsed}, {rate_fmt}]"


@contextmanager
def progress_bar(
    name: str, total: int | None, shown: bool | None
) -> Iterator[Callable[[float], object]]:
    """Yields a function that adds to the count. With `shown` None, only a terminal gets a bar."""
    with tqdm(
        desc=name,
        total=total,
        unit=" texts",
        bar_format=KNOWN_TOTAL if total else UNKNOWN_TOTAL,
        delay=0 if shown else DELAY_SECONDS,
        disable=None if shown is None else not shown,
        leave=False,
        # Some terminals report a size of 0, on which tqdm would draw nothing.
        ncols=shutil.get_terminal_size().columns - 1,
        nrows=shutil.get_terminal_size().lines,
    ) as bar:
        # Fractions of a long text add up with rounding errors, and tqdm warns past the total.
        yield lambda done: bar.update(min(done, total - bar.n) if total else done)
