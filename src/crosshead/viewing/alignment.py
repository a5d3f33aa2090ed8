"""Which source word each written word came from, by cross-attention."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import some_of
from .tokens import Word
from .watching import Numbers


@dataclass(frozen=True)
class Alignment:
    """A written `target` word, and the `source` word that it attended to most.

    The indices count words. `weight` is that source word's share of the attention paid to words.
    `grounding` is the target word's own: the share of attention that went to the source's words,
    and not to an instruction or a special token.
    """

    source: str
    target: str
    source_index: int
    target_index: int
    weight: float
    grounding: float = 1.0


def method_of(layers: Sequence[int] | None, heads: Sequence[int] | None) -> str:
    """In words, how a view of these layers and heads aligns. The page and the command say it."""
    which = f"layer {some_of(later_half(layers), 32)}" if layers else "the later half of the layers"
    return (
        "the source word with the most cross-attention at the steps that write the word, as the "
        f"mean of {f'head {some_of(heads, 32)}' if heads else 'all heads'} in {which}"
    )


def later_half(layers: Sequence[int]) -> Sequence[int]:
    """Early layers look at the word that was just written, and late ones at the word to write."""
    return layers[len(layers) // 2 :]


def align(
    weights: Numbers,
    grounding: Numbers,
    sources: Sequence[Word],
    targets: Sequence[Word],
    before: tuple[int, int] = (0, 0),
) -> list[Alignment]:
    """`weights` and `grounding` have a row for each generated token: the step that chose it.

    `before` counts the source and target words of earlier sentences.
    """
    found = []
    for place, target in enumerate(targets if sources else (), before[1]):
        row = weights[target.rows].mean(axis=0)
        shares = [float(row[source.rows].sum()) for source in sources]
        best = shares.index(max(shares))
        figures = shares[best] / (sum(shares) or 1), min(float(grounding[target.rows].mean()), 1)
        found.append(Alignment(sources[best].text, target.text, before[0] + best, place, *figures))
    return found
