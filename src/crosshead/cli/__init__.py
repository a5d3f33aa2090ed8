"""The `crosshead` command. Only a command that runs imports PyTorch, so `--help` is quick."""

import io
import logging
import sys

from ..errors import CrossheadError
from .commands import app


def main() -> None:
    # Whatever the locale or pipe claims, any text can be written as UTF-8.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("crosshead: %(message)s"))
    logging.getLogger("crosshead").addHandler(handler)
    logging.getLogger("crosshead").setLevel(logging.INFO)
    try:
        app(prog_name="crosshead")
    except CrossheadError as error:
        sys.exit(f"crosshead: {error}")
