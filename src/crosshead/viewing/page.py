"""The page: one HTML file that holds its own style, script and numbers."""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

import numpy

from ..errors import OptionError
from .watching import Attention, Numbers

MAX_BYTES = 50 * 2**20
SCRIPTS = ["dom", "numbers", "colours", "parts", "diagram", "heatmap", "lines", "overview"]
SCRIPTS += ["attention", "prediction", "start"]
STEPS = 32767


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def script() -> str:
    return "\n".join(['"use strict";', *(asset(f"{name}.js") for name in SCRIPTS)])


def script_hash() -> str:
    """The script's hash, by which the page's content security policy allows it alone."""
    return base64.b64encode(hashlib.sha256(script().encode()).digest()).decode()


def page(facts: dict[str, Any], attentions: Sequence[Attention]) -> str:
    size = sum(x.size for one in attentions for x in embedded(one).values()) * 2 * 4 // 3
    if size > MAX_BYTES:
        raise OptionError(
            "The page would take {} MB, and the limit is {}. Choose fewer {layers} or {heads}, or "
            "fewer tokens with {max_tokens}.",
            *(size >> 20, MAX_BYTES >> 20),
        )
    data = json.dumps(facts | {"attentions": list(map(encode, attentions))}, allow_nan=False)
    return Template(asset("page.html")).substitute(
        title=html.escape(facts["title"]),
        style=asset("page.css"),
        data=data.replace("<", "\\u003c"),  # so that no text can close the element
        script=script(),
        script_hash=script_hash(),
    )


def embedded(attention: Attention) -> dict[str, Numbers]:
    """The arrays to put in the page: queries and keys if possible, as weights are quadratic."""
    if attention.scale is None:
        return {"weights": attention.weights}
    return {"query": attention.query, "key": attention.key}


def encode(attention: Attention) -> dict[str, Any]:
    visible, bias = attention.visible, attention.bias
    if visible.all():
        mask = None
    elif numpy.array_equal(visible, numpy.tri(*visible.shape, dtype=bool)):
        mask = "causal"
    else:
        mask = to_text(visible.astype("u1"))
    if bias is not None:  # it depends on the distance alone, so one column and one row hold it all
        bias = numpy.concatenate([bias[:, :0:-1, 0], bias[:, 0]], axis=1)
    return {
        "kind": attention.kind,
        "layer": attention.layer,
        "heads": attention.heads,
        "off": attention.off,
        "queries": visible.shape[0],
        "keys": visible.shape[1],
        "width": attention.query.shape[-1],
        "scale": attention.scale,
        "mask": mask,
        "bias": None if bias is None else to_text(bias.astype("<f4")),
        "focus": focus(attention).round(3).tolist(),
        **{name: rounded(x) for name, x in embedded(attention).items()},
    }


def focus(attention: Attention) -> Numbers:
    """How sharply each head picks different keys for different queries, to open on a good one."""
    weights = attention.weights
    if attention.kind != "cross":
        weights = weights * (1 - numpy.eye(*weights.shape[1:], dtype=numpy.float32))
    return weights.max(axis=1).mean(axis=1)


def rounded(x: Numbers) -> dict[str, str]:
    """16 bits for each number, with a step for each row."""
    steps = numpy.maximum(numpy.abs(x).max(axis=-1, keepdims=True), 1e-30) / STEPS
    values = (x / steps).round().astype("<i2")
    return {"values": to_text(values), "steps": to_text(steps.astype("<f4"))}


def to_text(array: Any) -> str:
    return base64.b64encode(array.tobytes()).decode()
