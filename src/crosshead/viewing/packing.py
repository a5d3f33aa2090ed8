"""Puts an attention into few characters of JSON, from which the page works its weights out.

A number is two or three printable characters, which is as dense as text gets and needs no
decoding before it is used. assets/numbers.js reads them.
"""

from itertools import groupby
from typing import Any

import numpy

from .watching import Attention, Numbers

DIGITS = numpy.array([code for code in range(32, 127) if chr(code) not in '"\\<'], numpy.uint8)
BASE = len(DIGITS)
SCALES_PER_OCTAVE = 8
TOLERANCE = 0.0009  # of a weight, which leaves room for the page's own rounding
Packed = dict[str, Any]


def least_size(attention: Attention) -> int:
    """In characters, before any work is done."""
    if attention.scale is None:
        return 3 * attention.weights.size
    groups = {head // attention.group for head in attention.heads}
    return 2 * (attention.query.size + attention.key[: len(groups)].size)


def encode(attention: Attention) -> dict[str, Any]:
    visible, bias = attention.visible, attention.bias
    if bias is not None:  # it depends on the distance alone, so one column and one row hold it all
        bias = numpy.concatenate([bias[:, :0:-1, 0], bias[:, 0]], axis=1)
    if attention.scale is None:
        arrays = {"weights": [packed(one, 3)[0] for one in attention.weights]}
    else:
        arrays = queries_and_keys(attention)
    return {
        **{name: getattr(attention, name) for name in ("kind", "layer", "heads", "off", "scale")},
        "group": attention.group,
        "window": attention.window,
        "queries": visible.shape[0],
        "keys": visible.shape[1],
        "width": attention.query.shape[-1],
        "mask": mask_of(attention),
        "bias": None if bias is None else packed(bias, 4)[0],
        "focus": focus(attention).round(3).tolist(),
        **arrays,
    }


def mask_of(attention: Attention) -> str:
    """How tokens are hidden, besides by the window: "none", "causal", or a 0 or 1 for each cell."""
    rows, columns = numpy.indices(attention.visible.shape)
    near = abs(rows - columns) < (attention.window or numpy.inf)
    for name, visible in [("none", near), ("causal", near & (columns <= rows))]:
        if numpy.array_equal(attention.visible, visible):
            return name
    return (attention.visible.astype("u1") + ord("0")).tobytes().decode()


def focus(attention: Attention) -> Numbers:
    """How sharply each head picks different keys for different queries, to open on a good one."""
    weights = attention.weights
    if attention.kind != "cross":
        weights = weights * (1 - numpy.eye(*weights.shape[1:], dtype=numpy.float32))
    return weights.max(axis=1).mean(axis=1)


def queries_and_keys(attention: Attention) -> dict[str, Any]:
    """These grow with the length, and weights with its square. Shared keys are kept once."""
    queries, keys = [], {}
    for group, places in groupby(
        range(len(attention.heads)), lambda at: attention.heads[at] // attention.group
    ):
        own = list(places)
        query, key = attention.query[own], attention.key[own[0]]
        # Moving a factor from key to query leaves the scores alone, and evens out the rounding.
        spreads = query.std(axis=1).mean(axis=0), key.std(axis=0)
        balance = numpy.sqrt((spreads[1] + 1e-3) / (spreads[0] + 1e-3))
        query, key = query * balance, key / balance
        for digits in (2, 3, 4):
            keys[group], rounded = centred(key, digits)
            found = [
                fitting(attention, at, one, rounded) for at, one in zip(own, query, strict=True)
            ]
            if all(is_close for _, is_close in found):
                break
        queries += [one for one, _ in found]
    return {"query": queries, "key": keys}


def fitting(attention: Attention, at: int, query: Numbers, key: Numbers) -> tuple[Packed, bool]:
    """One head's queries in as few digits as keep its weights, and whether any number does."""
    for digits in (2, 3):
        found, rounded = centred(query, digits)
        scores = rounded @ key.T * (attention.scale or 1)
        scores += 0 if attention.bias is None else attention.bias[at]
        scores = numpy.where(attention.visible, scores, numpy.float32(-1e30))
        weights = numpy.exp(scores - scores.max(axis=1, keepdims=True)) * attention.visible
        weights /= numpy.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
        if abs(weights - attention.weights[at]).max() < TOLERANCE:
            return found, True
    return found, False


def centred(rows: Numbers, digits: int) -> tuple[Packed, Numbers]:
    """What all rows have in common is often large, so it is kept apart."""
    centre, rounded_centre = packed(rows.mean(axis=0, keepdims=True), 2)
    found, rounded = packed(rows - rounded_centre, digits)
    return found | {"centre": centre}, rounded + rounded_centre


def packed(rows: Numbers, digits: int) -> tuple[Packed, Numbers]:
    """The rows as text, and the numbers that the text gives back.

    A row is one digit for how far its scale lies below `top`, and then its numbers.
    """
    reach = numpy.maximum(abs(rows).max(axis=1, keepdims=True).astype(float), 1e-30)
    top, middle = float(reach.max()), (BASE**digits - 1) // 2
    lower = numpy.minimum(numpy.log2(top / reach) * SCALES_PER_OCTAVE, BASE - 1).astype(int)
    steps = top * 2.0 ** (-lower / SCALES_PER_OCTAVE) / middle
    values = (rows / steps).round().astype(int)
    places = (values + middle)[..., None] // BASE ** numpy.arange(digits)[::-1] % BASE
    text = DIGITS[numpy.hstack([lower, places.reshape(len(rows), -1)])].tobytes().decode()
    found = {"text": text, "top": top, "digits": digits, "width": rows.shape[1]}
    return found, (values * steps).astype(numpy.float32)
