"""Renders chat templates in a process of its own: one line of JSON in, and one out.

A template comes from a checkpoint. Jinja's sandbox keeps it from Python, but not from looping for
ever or filling the memory. This process has a limit on its memory, and is killed if it is slow.
It runs as a script, so it imports nothing from Crosshead.
"""

import json
import re
import signal
import sys
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

MAX_BYTES = 2**30


class RefusedError(Exception):
    """The template itself says that the conversation is wrong."""


def refuse(message: str) -> NoReturn:
    raise RefusedError(message)


def to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


@lru_cache(maxsize=16)
def compiled(source: str) -> Template:
    """With the settings and functions that templates are written for."""
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = to_json
    sandbox.globals["raise_exception"] = refuse
    sandbox.globals["strftime_now"] = lambda format: datetime.now().strftime(format)
    # {% generation %} only marks the assistant's text for training.
    marks = r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})"
    return sandbox.from_string(re.sub(marks, r"\1with\2", source))


def reply(source: str, variables: dict[str, Any], longest: int) -> dict[str, str]:
    try:
        pieces, size = [], 0
        for piece in compiled(source).generate(variables):
            pieces.append(piece)
            if (size := size + len(piece)) > longest:
                return {"error": f"writes over {longest:,} characters"}
        return {"text": "".join(pieces)}
    except RefusedError as error:
        return {"error": f"refuses this conversation ({str(error)[:300]})"}
    except Exception as error:
        return {"error": f"fails ({type(error).__name__}: {str(error)[:300]})"}


if __name__ == "__main__":
    with suppress(ImportError, OSError, ValueError):  # not every system has such a limit
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    alarm = getattr(signal, "alarm", int)  # Windows has none
    print("ready", flush=True)
    for line in sys.stdin:
        alarm(int(sys.argv[1]))  # ends a runaway template even if the parent has been killed
        print(json.dumps(reply(*json.loads(line))), flush=True)
        alarm(0)
