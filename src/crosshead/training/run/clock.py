"""Durations that can be divided by. On Windows, before Python 3.13, the clock ticks every 16 ms."""

import time

TICK_SECONDS = time.get_clock_info("monotonic").resolution


def seconds_since(began: float) -> float:
    return max(time.monotonic() - began, TICK_SECONDS)
