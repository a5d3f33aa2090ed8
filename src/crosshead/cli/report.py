"""An evaluation's report, laid out for a person."""

from collections.abc import Mapping, Sequence
from typing import Any

TABLES = ("by_label", "confusions", "thresholds")


def readable(report: Mapping[str, Any], most_labels: int | None = None) -> str:
    """With more labels than `most_labels`, only those with the lowest F1 are listed."""
    figures = [one for one in report.items() if one[0] not in TABLES]
    parts = [aligned([(name.replace("_", " "), value) for name, value in figures])]
    if by_label := report.get("by_label"):
        rows, title = [(label, *scores.values()) for label, scores in by_label.items()], "label"
        if most_labels and len(rows) > most_labels:
            title = f"weakest {most_labels} of {len(rows):,} labels"
            rows = sorted(rows, key=lambda row: row[3])[:most_labels]
        parts.append(aligned([(title, "precision", "recall", "f1", "support"), *rows]))
    if confusions := report.get("confusions"):
        rows = [tuple(confusion.values()) for confusion in confusions]
        parts.append(aligned([("expected", "predicted", "times"), *rows]))
    if thresholds := report.get("thresholds"):
        rows = [
            (f"{goal:g}%", "out of reach" if least is None else f"{least:.4f}", f"{covered:.1f}%")
            for goal, least, covered in map(dict.values, thresholds)
        ]
        parts.append(aligned([("for precision", "--min-score", "rows answered"), *rows]))
    return "\n\n".join(parts)


def shown(value: object) -> str:
    if isinstance(value, list):  # an interval
        return " to ".join(map(shown, value))
    if not isinstance(value, float):
        return str(value)
    return f"{value:.2f}" if abs(value) >= 1 or value == 0 else f"{value:#.3g}"


def aligned(rows: Sequence[Sequence[object]]) -> str:
    cells = [list(map(shown, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
