"""Which source word each written word came from, by cross-attention."""

from collections.abc import Sequence
from dataclasses import dataclass

from .tokens import Word
from .watching import Numbers


@dataclass(frozen=True)
class Alignment:
    """A written `target` word, and the `source` word that it attended to most.

    The indices count words. `weight` is that source word's share of the attention paid to words.
    """

    source: str
    target: str
    source_index: int
    target_index: int
    weight: float


def align(weights: Numbers, sources: Sequence[Word], targets: Sequence[Word]) -> list[Alignment]:
    """Align words. `weights` has a row for each generated token: the step that chose it."""
    found = []
    for place, target in enumerate(targets if sources else ()):
        row = weights[target.rows].mean(axis=0)
        shares = [float(row[source.rows].sum()) for source in sources]
        best = shares.index(max(shares))
        weight = shares[best] / (sum(shares) or 1)
        found.append(Alignment(sources[best].text, target.text, best, place, weight))
    return found
