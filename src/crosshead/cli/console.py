"""Makes standard output give the same bytes, and fail in the same way, on every system."""

import errno
import io
import os
import sys
from typing import Any


class WindowsPipe(io.FileIO):
    """Windows says "Invalid argument" where a pipe's reader has gone."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
            raise


def prepare_streams() -> None:
    own = sys.__stdout__
    if sys.platform == "win32" and own and sys.stdout is own and not own.isatty():
        pipe = io.BufferedWriter(WindowsPipe(own.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(pipe, "utf-8", line_buffering=own.write_through)
    # Whatever the locale or pipe claims, any text can be written as UTF-8.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
