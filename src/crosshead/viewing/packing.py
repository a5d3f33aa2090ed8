"""Puts an attention into few characters of JSON, from which the page works its weights out.

Numbers are written in base 92, in as few digits as keep each head's weights. That is denser than
base64, and the page decodes only the head that it shows. assets/numbers.js reads them.
"""

from itertools import groupby
from math import ceil
from typing import Any

import numpy

from .watching import Attention, Numbers

DIGITS = numpy.array([code for code in range(32, 127) if chr(code) not in '"\\<'], numpy.uint8)
BASE = len(DIGITS)
SCALES_PER_OCTAVE = 8
TOLERANCE = 0.0009  # of a weight, which leaves room for the page's own rounding
SINKLESS_TOLERANCE = 0.004  # of a share of what the first token leaves, which may be very little
DIGIT_COUNTS = (1.5, 1.75, 2, 2.5, 3, 4)  # for a number. Two or four numbers may share some.
Packed = dict[str, Any]


def least_size(attention: Attention) -> int:
    """In characters, before any work is done."""
    if attention.scale is None:
        return 3 * attention.weights.size
    groups = {head // attention.group for head in attention.heads}
    return int(DIGIT_COUNTS[0] * (attention.query.size + attention.key[: len(groups)].size))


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
        for digits in (2, 2.5, 3, 4):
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

    def weights(queries: Numbers, keys: Numbers, first: int) -> Numbers:
        scores = queries @ keys.T * (attention.scale or 1)
        scores += 0 if attention.bias is None else attention.bias[at]
        visible = attention.visible[:, first:]
        scores = numpy.where(visible, scores[:, first:], numpy.float32(-1e30))
        powers = numpy.exp(scores - scores.max(axis=1, keepdims=True)) * visible
        return powers / numpy.maximum(powers.sum(axis=1, keepdims=True), 1e-30)

    goals = [(0, attention.weights[at], TOLERANCE)]
    if attention.kind == "decoder" and len(key) > 1:
        goals += [(1, weights(attention.query[at], attention.key[at], 1), SINKLESS_TOLERANCE)]
    for digits in DIGIT_COUNTS:
        found, rounded = centred(query, digits)
        if all(
            abs(weights(rounded, key, first) - goal).max() < most for first, goal, most in goals
        ):
            return found, True
    return found, False


def centred(rows: Numbers, digits: float) -> tuple[Packed, Numbers]:
    """What all rows have in common is often large, so it is kept apart."""
    centre, rounded_centre = packed(rows.mean(axis=0, keepdims=True), 2)
    found, rounded = packed(rows - rounded_centre, digits)
    return found | {"centre": centre}, rounded + rounded_centre


def packed(rows: Numbers, digits: float) -> tuple[Packed, Numbers]:
    """The rows as text, and the numbers that the text gives back.

    A row is one digit for how far its scale lies below `top`, and then its numbers: each `count`
    of them as one integer of `digits` digits.
    """
    size, count = float(digits).as_integer_ratio()
    size, count = (size, count) if rows.shape[1] % count == 0 else (ceil(digits), 1)
    levels = int(BASE ** (size / count))
    reach = numpy.maximum(abs(rows).max(axis=1, keepdims=True).astype(float), 1e-30)
    top, middle = float(reach.max()), (levels - 1) // 2
    lower = numpy.minimum(numpy.log2(top / reach) * SCALES_PER_OCTAVE, BASE - 1).astype(int)
    steps = top * 2.0 ** (-lower / SCALES_PER_OCTAVE) / middle
    values = (rows / steps).round().astype(numpy.int64)
    joined = (values + middle).reshape(len(rows), -1, count) @ levels ** numpy.arange(count)
    places = joined[..., None] // BASE ** numpy.arange(size)[::-1] % BASE
    text = DIGITS[numpy.hstack([lower, places.reshape(len(rows), -1)])].tobytes().decode()
    layout = {"digits": size, "count": count, "levels": levels, "width": rows.shape[1]}
    return {"text": text, "top": top, **layout}, (values * steps).astype(numpy.float32)
