"""The page: one HTML file that holds its own style, script and numbers."""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from ..errors import OptionError
from .packing import encode, least_size
from .watching import Attention

MAX_BYTES = 50 * 2**20
SCRIPTS = ["dom", "numbers", "state", "axes", "colours", "parts", "mechanisms", "diagram"]
SCRIPTS += ["heatmap", "lines", "overview", "controls", "attention", "prediction", "why"]
SCRIPTS += ["summary", "start"]


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def script() -> str:
    return "\n".join(['"use strict";', *(asset(f"{name}.js") for name in SCRIPTS)])


def script_hash() -> str:
    """The script's hash, by which the page's content security policy allows it alone."""
    return base64.b64encode(hashlib.sha256(script().encode()).digest()).decode()


def page(facts: dict[str, Any], passes: Sequence[Sequence[Attention]]) -> str:
    """`passes` has the attentions of each of the facts' runs."""
    check_size(sum(least_size(one) for own in passes for one in own))
    runs = [
        run | {"attentions": list(map(encode, own))}
        for run, own in zip(facts["runs"], passes, strict=True)
    ]
    data = json.dumps(facts | {"runs": runs}, allow_nan=False)
    check_size(len(data))
    return Template(asset("page.html")).substitute(
        title=html.escape(facts["title"]),
        style=asset("page.css"),
        data=data.replace("<", "\\u003c"),  # so that no text can close the element
        script=script(),
        script_hash=script_hash(),
    )


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise OptionError(
            "The page would take {} MB or more, and the limit is {}. Choose fewer {layers} or "
            "{heads}, or fewer tokens with {max_tokens}.",
            *(size >> 20, MAX_BYTES >> 20),
        )
