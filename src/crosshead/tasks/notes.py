"""Collects the warnings about one input."""

from typing import Any

from ..errors import some_of

EMPTY = "The text is empty."
MAX_WARNINGS = 20  # for one input


class Notes:
    """Gathers a result's `truncated` and `warnings` while its input is worked on."""

    def __init__(self) -> None:
        self.truncated = False
        self.unknown: dict[str, None] = {}  # characters, in order of appearance
        self._warnings: dict[str, None] = {}

    def warn(self, warning: str) -> None:
        self._warnings[warning] = None

    def cut(self, length: int, most: int, what: str) -> None:
        if length > most:
            self.truncated = True
            self.warn(f"Only the first {most} tokens of {what} were read. Shorten or divide it.")

    def fields(self) -> dict[str, Any]:
        warnings = list(self._warnings)
        if self.unknown:
            shown = (one if one.isprintable() else f"U+{ord(one):04X}" for one in self.unknown)
            warnings.insert(
                0, f"The model's vocabulary lacks these characters: {some_of(shown, 30)}"
            )
        if len(warnings) > MAX_WARNINGS:
            warnings[MAX_WARNINGS:] = [f"And {len(warnings) - MAX_WARNINGS} more warnings."]
        return {"truncated": self.truncated, "warnings": warnings}
