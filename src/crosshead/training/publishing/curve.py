"""The learning curve, as an SVG picture."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

LEFT, RIGHT, TOP, BOTTOM = 60, 620, 40, 290
LINES = {"loss": ("training", "#0072b2", ""), "valid_loss": ("validation", "#d55e00", "6 3")}


def ticks(highest: float) -> list[float]:
    """Four to six round numbers, from zero to `highest` or just beyond."""
    power = 10 ** math.floor(math.log10(highest / 5))
    gap = next(size * power for size in (1, 2, 5, 10) if 5 * size * power >= highest)
    return [index * gap for index in range(math.ceil(highest / gap - 1e-9) + 1)]


def learning_curve(history: Sequence[Mapping[str, Any]], across: str) -> str:
    losses = [point[key] for point in history for key in LINES if point[key] is not None]
    steps, levels = ticks(max(history[-1]["step"], 5)), ticks(max(*losses, 1e-6))

    def x(step: float) -> str:
        return f"{LEFT + (RIGHT - LEFT) * step / steps[-1]:.1f}"

    def y(loss: float) -> str:
        return f"{BOTTOM - (BOTTOM - TOP) * loss / levels[-1]:.1f}"

    parts = ['<rect width="100%" height="100%" fill="white"/>']

    def label(x: object, y: object, text: str, style: str = 'text-anchor="middle"') -> None:
        parts.append(f'<text x="{x}" y="{y}" {style}>{text}</text>')

    for level in levels:
        parts.append(f'<path d="M{LEFT} {y(level)}H{RIGHT}" stroke="#ddd"/>')
        label(LEFT - 8, y(level), f"{level:g}", 'dy="4" text-anchor="end"')
    for step in steps:
        label(x(step), BOTTOM + 20, f"{step:,.0f}")
    label((LEFT + RIGHT) / 2, BOTTOM + 42, across)
    for index, (key, (name, colour, dashes)) in enumerate(LINES.items()):
        points = [(x(one["step"]), y(one[key])) for one in history if one[key] is not None]
        if not points:
            continue
        pen = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes or 0}"'
        parts.append(f'<polyline points="{" ".join(map(",".join, points))}" {pen}/>')
        parts += [f'<circle cx="{a}" cy="{b}" r="3" fill="{colour}"/>' for a, b in points]
        parts.append(f'<path d="M{LEFT + 150 * index} 18h24" {pen}/>')
        parts.append(f'<text x="{LEFT + 150 * index + 30}" y="22">{name} loss</text>')
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 650 345" width="650" '
        'font-family="sans-serif" font-size="13">\n' + "\n".join(parts) + "\n</svg>\n"
    )
