"""Finds the compiled kernels, and the instruction set to run them with."""

import importlib
import os
from typing import TYPE_CHECKING, Any

import torch  # noqa: F401  # first, so that the kernels join its OpenMP threads

from ..errors import CrossheadError

if TYPE_CHECKING:
    from .._kernels import Engine

EXTENSION = "crosshead._kernels"
SETTING = "CROSSHEAD_KERNELS"


def extension() -> Any:
    return importlib.import_module(EXTENSION)


def available() -> list[str] | None:
    """The instruction sets that this processor can run, best first; None if none were built."""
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
            f"{SETTING} is {forced!r}, which cannot run here. Unset it, or choose from: "
            f"{', '.join([*choices, 'none'])}."
        )
    return None if forced == "none" else forced or next(iter(choices), None)


def why_missing() -> str:
    if os.environ.get(SETTING):
        return f"{SETTING} switches them off"
    if available() is None:
        return "building them takes Linux on x86-64 and a C++ compiler at install time"
    return "this processor lacks AVX2"


def engine(name: str, threads: int) -> "Engine":
    return extension().Engine(name, threads)
