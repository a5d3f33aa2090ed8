"""Renders chat templates in a process of its own: one line of JSON in, and one out.

A template comes from a checkpoint. Jinja's sandbox keeps it from Python, but not from looping for
ever or filling the memory. So this process is killed if it grows too large, or is slow.
It runs as a script, so it imports nothing from Crosshead.
"""

import faulthandler
import json
import os
import re
import sys
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment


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
    seconds, max_bytes = float(sys.argv[1]), int(sys.argv[2])
    if sys.platform == "linux":  # elsewhere, only the parent's watch limits the memory
        import resource

        with suppress(OSError, ValueError):  # a lower limit is in force
            resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))
    nowhere = os.open(os.devnull, os.O_WRONLY)
    print(os.getpid(), flush=True)
    for line in sys.stdin.buffer:
        # Ends a runaway template even if the parent has been killed, or the GIL is never let go.
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        print(json.dumps(reply(*json.loads(line))), flush=True)
        faulthandler.cancel_dump_traceback_later()
