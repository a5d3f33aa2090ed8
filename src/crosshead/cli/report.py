"""An evaluation's report, laid out for a person."""

from collections.abc import Mapping, Sequence
from typing import Any


def readable(report: Mapping[str, Any]) -> str:
    figures = [one for one in report.items() if not isinstance(one[1], dict | list)]
    parts = [aligned([(name.replace("_", " "), value) for name, value in figures])]
    if by_label := report.get("by_label"):
        rows = [(label, *scores.values()) for label, scores in by_label.items()]
        parts.append(aligned([("label", "precision", "recall", "f1", "support"), *rows]))
    if confusions := report.get("confusions"):
        rows = [tuple(confusion.values()) for confusion in confusions]
        parts.append(aligned([("expected", "predicted", "times"), *rows]))
    return "\n\n".join(parts)


def shown(number: float) -> str:
    return f"{number:.2f}" if abs(number) >= 1 or number == 0 else f"{number:#.3g}"


def aligned(rows: Sequence[Sequence[object]]) -> str:
    cells = [[shown(one) if isinstance(one, float) else str(one) for one in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
