"""Gives cores up to other programs, and takes them back when they are free.

Threads spin while they wait for each other. If one of them is waiting for a core, all the others
spin until it gets one, and fewer threads would be quicker. Linux tells how long each has waited.
"""

import math
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SECONDS = 0.05  # between looks
SECONDS_TO_GROW = 0.25  # the system counts idle time in hundredths of a second
SLACK = 0.25  # of a core: less than this is the system's own work


class Reading(NamedTuple):
    """Running totals, in seconds."""

    time: float
    waited: float  # by our threads, for a core
    idle: float  # by the cores that we may use


def read_system() -> Reading:
    """Where the system does not count waiting, none is reported."""
    waited = idle = 0.0
    if sys.platform == "linux":
        with suppress(OSError, IndexError):
            for thread in os.listdir("/proc/self/task"):
                with suppress(FileNotFoundError):  # it has just ended
                    counts = Path(f"/proc/self/task/{thread}/schedstat").read_bytes()
                    waited += int(counts.split()[1])
            cores = psutil.cpu_times(percpu=True)
            idle = sum(cores[core].idle for core in os.sched_getaffinity(0))
    return Reading(time.monotonic(), waited / 1e9, idle)


class Pacer:
    """Chooses how many of `most` threads to run."""

    def __init__(self, most: int) -> None:
        self.most = self.threads = most
        self._last = self._since_growing = read_system()

    def is_due(self) -> bool:
        return time.monotonic() - self._last.time >= SECONDS

    def update(self, now: Reading) -> int:
        """The number of threads from now on."""
        last, self._last = self._last, now
        lacking = (now.waited - last.waited) / (now.time - last.time)
        if lacking > SLACK:
            self.threads = max(self.threads - math.ceil(lacking - SLACK), 1)
            self._since_growing = now
        elif (seconds := now.time - self._since_growing.time) >= SECONDS_TO_GROW:
            free = (now.idle - self._since_growing.idle) / seconds
            self.threads = min(self.threads + int(free + SLACK), self.most)
            self._since_growing = now
        return self.threads
