"""The one error that bad input raises."""

from collections.abc import Iterable


class CrossheadError(Exception):
    """Something that the caller can put right. The message gives the cause and the cure."""


class InputError(CrossheadError):
    """One of many inputs is at fault. Whoever read them from a file can name its line."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(index, problem)
        self.index = index
        self.problem = problem

    def __str__(self) -> str:
        return f"Input {self.index + 1}: {self.problem}"


def some_of(names: Iterable[object], shown: int = 5) -> str:
    """A list short enough for a message."""
    listed = [str(name) for name in names]
    more = f" and {len(listed) - shown} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + more
