"""A run's record as one bar chart in SVG: our speed, with each peer's as 1."""

import math
from html import escape
from typing import Any

from benchmarks.engines import ENGINES, INT8
from benchmarks.report import fastest_peer, ratio
from benchmarks.workloads import WORKLOADS

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 235, 60, 62, 28
COLOURS = {  # safe for the colour-blind
    "llama.cpp": "#009e73",
    "ctranslate2": "#0072b2",
    "onnxruntime": "#d55e00",
    "openvino": "#cc79a7",
}


def chart(record: dict[str, Any]) -> str:
    bars = [
        (WORKLOADS[name], peer, ratio(results, INT8, peer))
        for name, results in record["workloads"].items()
        if (peer := fastest_peer(WORKLOADS[name], results))
    ]
    bars.sort(key=lambda bar: list(COLOURS).index(bar[1]))
    most = math.ceil(max((times for *_, times in bars), default=1))
    unit, bottom = (WIDTH - LEFT - RIGHT) / most, TOP + ROW * len(bars)
    title = "Crosshead's speed, with the fastest peer's as 1"
    machine = f"{record['processor']}, {record['instruction_set']}, {record['threads']} threads"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 58}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="13" fill="#222" role="img">',
        f"<title>{title}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(12, 24, title, 'font-size="16" font-weight="bold"'),
        text(12, 44, machine, 'fill="#555"'),
    ]
    for place, peer in enumerate(dict.fromkeys(peer for _, peer, _ in bars)):
        x, colour = 12 + 175 * place, COLOURS[peer]
        parts.append(f'<rect x="{x}" y="{bottom + 34}" width="12" height="12" fill="{colour}"/>')
        parts.append(text(x + 18, bottom + 45, f"against {ENGINES[peer].title}"))
    for row, (workload, peer, times) in enumerate(bars):
        y, length = TOP + ROW * row, round(times * unit)
        colour = COLOURS[peer]
        parts.append(text(LEFT - 10, y + 17, workload.title, 'text-anchor="end"'))
        parts.append(f'<rect x="{LEFT}" y="{y + 3}" width="{length}" height="20" fill="{colour}"/>')
        parts.append(text(LEFT + length + 6, y + 17, f"{times:.2f}×", 'font-weight="bold"'))
    parts.append(f'<path d="M{LEFT + unit:.0f} {TOP - 4}V{bottom + 4}" stroke="#222"/>')
    for tick in range(most + 1):
        parts.append(text(LEFT + tick * unit, bottom + 20, f"{tick}×", 'text-anchor="middle"'))
    return "\n".join([*parts, "</svg>\n"])


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {attributes}>{escape(words, quote=False)}</text>'
