"""Clients' regular expressions. Python's own engine could spend hours on one; RE2 cannot."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import re2

from .limits import PATTERN_BYTES, PATTERN_SECONDS, RequestError, require


class BoundedPatterns:
    """One request's expressions, as one `Pattern` with a limit on its total time."""

    def __init__(self, patterns: Sequence[str], field: str) -> None:
        options = re2.Options()
        options.max_mem, options.log_errors = PATTERN_BYTES, False
        try:
            self._compiled = [re2.compile(pattern, options) for pattern in patterns]
        except re2.error as error:
            problem = error.args[0].decode(errors="replace")
            raise RequestError(422, f"{field}: RE2 does not take this ({problem}).") from None
        self._field, self._seconds = field, 0.0

    def finditer(self, text: str) -> Iterator[Any]:
        """Every pattern's matches. Each takes linear time to find, but there may be many."""
        began = time.thread_time() - self._seconds
        for match in (match for pattern in self._compiled for match in pattern.finditer(text)):
            require(time.thread_time() - began < PATTERN_SECONDS, self._field, "it takes too long.")
            yield match
        self._seconds = time.thread_time() - began
