"""Keeps PyTorch from choosing cuDNN's attention, which compiles anew for every length of text."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from torch.backends import cuda

_lock = threading.Lock()
_found: list[bool] = []  # by each call under way; the switch is the whole process's


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """The last caller to leave puts back what the first one found."""
    with _lock:
        _found.append(cuda.cudnn_sdp_enabled())
        cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        with _lock:
            cuda.enable_cudnn_sdp(_found.pop())
