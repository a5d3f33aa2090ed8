"""Checks on the options of a call."""

import math
from numbers import Integral, Real
from typing import Any

from ..errors import CrossheadError


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise CrossheadError(f"{name} is True or False, not {value!r}.")
    return value


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise CrossheadError(f"{name} is a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, least: float, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise CrossheadError(f"{name} is a number from {least:g} to {most:g}, not {value!r}.")
    return float(value)
