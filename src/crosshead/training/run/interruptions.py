"""Lets a run finish its step and save before it obeys Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ...signals import TERMINATE


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Yields an event that Ctrl-C or `TERMINATE` sets. A second Ctrl-C is obeyed at once."""
    asked = threading.Event()

    def note(number: int, frame: object) -> None:
        if asked.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        asked.set()

    on_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, TERMINATE) if on_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield asked
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if asked.is_set():
        raise KeyboardInterrupt
