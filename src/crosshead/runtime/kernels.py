"""Finds the compiled kernels, and the instruction set to run them with."""

import ctypes
import importlib
import os
import sys
from functools import cache
from typing import TYPE_CHECKING, Any

import torch

from ..errors import CrossheadError

if TYPE_CHECKING:
    from .._kernels import Engine

EXTENSION = "crosshead._kernels"
SETTING = "CROSSHEAD_KERNELS"


def extension() -> Any:
    return importlib.import_module(EXTENSION)


def available() -> list[str] | None:
    """The instruction sets that this processor can run, best first; None if no kernels load."""
    try:
        return extension().instruction_sets()
    except ImportError:
        return None


def instruction_set() -> str | None:
    """The one that int8 uses: the best, unless the environment names another or "none"."""
    choices = available() or []
    forced = os.environ.get(SETTING, "").lower()
    if forced not in ("", "none", *choices):
        raise CrossheadError(
            f"{SETTING} is {forced!r}, which is no instruction set that runs here. "
            f"Unset it, or choose from: {', '.join([*choices, 'none'])}."
        )
    return None if forced == "none" else forced or next(iter(choices), None)


def why_missing() -> str:
    if os.environ.get(SETTING):
        return f"{SETTING} switches them off"
    try:
        extension()
    except ImportError as error:
        if error.name == EXTENSION and isinstance(error, ModuleNotFoundError):
            return "this install has none; install a wheel, or from source with a C++ compiler"
        return f"they fail to load: {error}"
    return "this processor has neither AVX2 nor Arm's dot-product instructions"


@cache
def borrow_threads() -> bool:
    """Have the kernels run on PyTorch's threads. Where they cannot, they start their own."""
    if not torch.backends.openmp.is_available():  # only OpenMP runs all of a team at the same time
        return False
    try:  # Windows alone does not look for a name in a library's dependencies
        library = ctypes.CDLL("torch_cpu.dll" if sys.platform == "win32" else torch._C.__file__)
        parallel_for = library.torch_parallel_for
    except (OSError, AttributeError):
        return False
    extension().borrow_threads(ctypes.cast(parallel_for, ctypes.c_void_p).value)
    return True


def engine(name: str, threads: int) -> "Engine":
    borrow_threads()
    return extension().Engine(name, threads)
