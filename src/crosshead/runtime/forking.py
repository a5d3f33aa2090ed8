"""Lets a process that has run a model fork, as `multiprocessing` and `DataLoader` do.

OpenMP's threads do not survive a fork, and a child that expects them waits for ever.
"""

import ctypes
import os
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakMethod

import torch

PAUSE_HARD = 2  # omp_pause_hard
_in_child: set[WeakMethod[Callable[[], None]]] = set()


def in_each_child(method: Callable[[], None]) -> None:
    """Call this method after every fork, for as long as its object lives."""
    _in_child.add(WeakMethod(method, _in_child.discard))


def end_threads() -> None:
    """End this thread's OpenMP team. Parent and child each start another when they need one."""
    with suppress(AttributeError, OSError):  # a PyTorch without OpenMP has none
        ctypes.CDLL(torch._C.__file__).omp_pause_resource_all(PAUSE_HARD)


def begin_child() -> None:
    for method in filter(None, [one() for one in list(_in_child)]):
        method()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=end_threads, after_in_child=begin_child)
