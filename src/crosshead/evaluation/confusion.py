"""A confusion matrix, as an SVG picture."""

from collections import Counter
from collections.abc import Sequence
from html import escape

MOST_LABELS = 30  # the most confused; the others share a row and a column
CELL, CHARACTER, LONGEST = 34, 7.2, 36  # pixels, pixels, and the characters of a label
RIGHT, WRONG = "#0072b2", "#d55e00"
OTHERS, NO_LABEL = "(others)", "(no label)"


def confusion_picture(compared: Sequence[tuple[str, str | None]]) -> str:
    """From each row's expected label and its predicted one. Shade is the share of a row."""
    pairs = [(truth, NO_LABEL if guess is None else guess) for truth, guess in compared]
    errors = Counter[str]()
    for truth, guess in pairs:
        errors.update({truth: truth != guess, guess: truth != guess})
    shown = {label for label, _ in errors.most_common(MOST_LABELS)}
    counts = Counter(tuple(one if one in shown else OTHERS for one in pair) for pair in pairs)
    totals = Counter(truth if truth in shown else OTHERS for truth, _ in pairs)
    columns = sorted(shown) + [OTHERS] * (len(shown) < len(errors))
    rows = [label for label in columns if label in totals]

    edge = 40 + round(CHARACTER * min(max(map(len, columns)), LONGEST))
    width, height = edge + CELL * len(columns) + 10, edge + CELL * len(rows) + 10
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    parts.append(text((edge + width) / 2, 14, "predicted", "middle", bold=True))
    parts.append(text(14, (edge + height) / 2, "expected", "middle", bold=True, upright=True))
    for at, label in enumerate(columns):
        parts.append(text(edge + CELL * (at + 0.5), edge - 6, label, "start", upright=True))
    for down, truth in enumerate(rows):
        y = edge + CELL * down
        parts.append(text(edge - 6, y + CELL / 2, truth, "end"))
        for across, guess in enumerate(columns):
            x, count = edge + CELL * across, counts[truth, guess]
            colour = "#888" if truth == guess == OTHERS else RIGHT if truth == guess else WRONG
            shade = 0.7 * (count / totals[truth]) ** 0.5
            parts.append(
                f'<rect x="{x}" y="{y}" width="{CELL}" height="{CELL}" stroke="#ddd" '
                f'fill="{colour}" fill-opacity="{shade:.2f}"/>'
            )
            parts += [text(x + CELL / 2, y + CELL / 2, str(count), "middle")] * bool(count)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="sans-serif" font-size="12">\n' + "\n".join(parts) + "\n</svg>\n"
    )


def text(
    x: float, y: float, label: str, anchor: str, bold: bool = False, upright: bool = False
) -> str:
    label = "".join(one if one.isprintable() else " " for one in label)  # XML forbids some others
    label = label if len(label) <= LONGEST else label[: LONGEST - 1] + "…"
    style = ' font-weight="bold"' * bold + f' transform="rotate(-90 {x} {y})"' * upright
    return f'<text x="{x}" y="{y}" dy="4" text-anchor="{anchor}"{style}>{escape(label)}</text>'
