"""Heat maps for a paper."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ..errors import CrossheadError
from .watching import Attention, Numbers

TITLES = {
    "encoder": "Encoder self-attention",
    "decoder": "Masked self-attention",
    "cross": "Cross-attention",
}
MAX_PANELS = 48
LABELLED = 64  # tokens, beyond which an axis shows their numbers
CELL, LARGEST = 0.2, 8.0  # inches, of a cell and of a panel


class Panel(NamedTuple):
    title: str
    weights: Numbers
    attention: Attention


def panels(attentions: Sequence[Attention], heads: Sequence[int] | None) -> list[Panel]:
    if heads is None:
        return [Panel(f"layer {x.layer}, mean of heads", x.weights.mean(0), x) for x in attentions]
    return [
        Panel(f"layer {one.layer}, head {head}", one.weights[one.heads.index(head)], one)
        for one in attentions
        for head in heads
    ]


def figure(
    shown: Sequence[Panel], queries: Sequence[str], keys: Sequence[str], predicts: bool
) -> Figure:
    if len(shown) > MAX_PANELS:
        raise CrossheadError(
            f"That is {len(shown)} panels, and a figure holds {MAX_PANELS}. "
            "Choose fewer layers or heads."
        )
    columns = len(shown) if len(shown) <= 3 else math.ceil(math.sqrt(len(shown)))
    rows = math.ceil(len(shown) / columns)
    longest = max(len(queries), len(keys))
    cell = max(CELL, 2.6 / longest) if longest <= LABELLED else LARGEST / longest / columns
    size = (
        columns * max(cell * len(keys), 1.9) + 2.4 + predicts,
        rows * (cell * len(queries) + 0.45) + 1.5,
    )
    drawing = Figure(figsize=size, layout="compressed")
    grid = drawing.subplots(rows, columns, squeeze=False).flatten()
    for place, (axes, panel) in enumerate(zip(grid, shown, strict=False)):
        # Hidden cells are left out of the image, and the hatching behind it shows through.
        behind = Rectangle((-0.5, -0.5), len(keys), len(queries), zorder=-1, hatch="////")
        behind.set(facecolor="#d9d9d9", edgecolor="#9a9a9a", linewidth=0)
        axes.add_patch(behind)
        weights = numpy.ma.masked_array(panel.weights, ~panel.attention.visible)
        norm = PowerNorm(0.5, 0, 1)
        image = axes.imshow(weights, cmap="viridis", norm=norm, interpolation="none")
        axes.set_title(panel.title, fontsize=10)
        axes.tick_params(length=0, labelsize=9)
        if longest <= LABELLED:  # a token with a dollar sign is text, and no formula
            axes.set_xticks(range(len(keys)), keys, rotation=90, parse_math=False)
            axes.set_yticks(range(len(queries)), queries, parse_math=False)
        axes.tick_params(labelleft=place % columns == 0, labelbottom=place + columns >= len(shown))
    for axes in grid[len(shown) :]:
        axes.remove()
    used, ticks = grid[: len(shown)].tolist(), [0, 0.1, 0.25, 0.5, 1]
    drawing.colorbar(image, ax=used, label="weight", ticks=ticks, shrink=0.8)
    drawing.suptitle(TITLES[shown[0].attention.kind])
    drawing.supxlabel("key", fontsize=10)
    drawing.supylabel("query: reads → predicts" if predicts else "query", fontsize=10)
    return drawing
