"""One run of a model, and the forms in which it can be looked at."""

import html
import os
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy

from ..data.draft import Draft
from ..errors import CrossheadError, OptionError
from .alignment import Alignment
from .attribution import Attribution
from .facts import attributions, facts_of
from .observation import Observation, require_among
from .page import page
from .subject import Subject
from .switching import KINDS
from .tokens import spelled
from .watching import Attention, Numbers, side_by_side

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = (".png", ".svg", ".pdf")
FORMATS = (".html", ".htm", ".npz", *FIGURES)
NOTEBOOK_HEIGHT = 860

Some = int | Iterable[int] | None


def listed(name: str, given: Some) -> list[int] | None:
    if given is None:
        return None
    numbers = list(given) if isinstance(given, Iterable) else [given]
    if not numbers or not all(isinstance(one, Integral) and one >= 0 for one in numbers):
        raise CrossheadError(f"{name} is a number from 0, or a list of them, not {given!r}.")
    return sorted({int(one) for one in numbers})


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise CrossheadError(f"{path} must end in .html, .png, .svg, .pdf or .npz.")
    return path.suffix.lower()


class View:
    """What `crosshead.view` saw. A notebook displays it as the page.

    `attention` is "encoder", "decoder" or "cross". Left out, it is the last that the model has.
    A translation's sentences follow one another, and give each other no weight.
    """

    def __init__(self, subject: Subject, observations: Sequence[Observation], method: str) -> None:
        self._observations, self._attentions = observations, observations[0].attentions
        tokenizer, written = subject.names.tokenizer, observations[0].written
        self.attentions = [one for one in KINDS if any(x.kind == one for x in self._attentions)]
        self.warnings = subject.warnings
        self.written = subject.written or (
            tokenizer.decode(subject.runs[0].written) if tokenizer else spelled(written)
        )
        self._attributions = attributions(subject, observations[0])
        self._facts = facts_of(
            subject, observations, self.written, method, self._attributions or ()
        )

    def weights(self, attention: str | None = None) -> Numbers:
        """(layers, heads, queries, keys), of the layers and heads that the view was made with."""
        own = self._of(attention)
        if len({one.weights.shape for one in own}) > 1:
            raise OptionError("The layers differ in shape. View one at a time, with {layers}.")
        return numpy.stack([one.weights for one in own])

    def queries(self, attention: str | None = None) -> list[str]:
        """The token of each row."""
        kind = self._kind(attention)
        return [token.name for one in self._observations for token in one.axes(kind)[0]]

    def keys(self, attention: str | None = None) -> list[str]:
        """The token of each column."""
        kind = self._kind(attention)
        return [token.name for one in self._observations for token in one.axes(kind)[1]]

    def alignments(self, layers: Some = None, heads: Some = None) -> list[Alignment]:
        """For each written word, the source word with the most cross-attention in these heads.

        By default that is the mean of all heads in the later half of the layers.
        """
        if "cross" not in self.attentions:
            raise CrossheadError("Alignments come from cross-attention, which this model lacks.")
        chosen = listed("layers", layers), listed("heads", heads)
        self._of("cross", *chosen)
        found, before = [], (0, 0)
        for one in self._observations:
            found += one.alignments(*chosen, before)
            before = before[0] + len(one.sources), before[1] + len(one.targets)
        return found

    def attributions(self) -> list[Attribution]:
        """For each word of a classifier's text, how the label's score changes without it."""
        if self._attributions is None:
            raise CrossheadError(
                "This is no classifier, or its view was made without its words' effects."
            )
        return list(self._attributions)

    def figure(
        self, attention: str | None = None, layers: Some = None, heads: Some = None
    ) -> "Figure":
        """A matplotlib figure: a heat map for each layer, and for each head if any are named."""
        from .figure import figure, panels

        chosen = listed("heads", heads)
        shown = panels(self._of(attention, layers, chosen), chosen)
        kind = self._kind(attention)
        rows = [label for one in self._observations for label in one.row_labels(kind)]
        return figure(shown, rows, self.keys(attention), rows != self.queries(kind))

    def html(self) -> str:
        """The page, as a string. It needs no network."""
        return page(self._facts, [one.attentions for one in self._observations])

    def save(
        self,
        path: str | os.PathLike[str],
        attention: str | None = None,
        layers: Some = None,
        heads: Some = None,
    ) -> None:
        """By its extension: the page, all arrays, or the figure that the other arguments choose."""
        format = format_of(Path(path))
        if format not in FIGURES and any(one is not None for one in (attention, layers, heads)):
            raise CrossheadError(
                f"{path} holds the whole view, so leave out attention. For fewer layers or heads, "
                "choose them as the view is made."
            )
        draft = Draft(Path(path))
        try:
            with draft.path.open("wb") as file:
                if format == ".npz":
                    numpy.savez_compressed(file, **self._arrays())
                elif format.startswith(".htm"):
                    file.write(self.html().encode())
                else:
                    drawing = self.figure(attention, layers, heads)
                    drawing.savefig(file, format=format[1:], dpi=200, bbox_inches="tight")
            draft.finish()
        except OSError as error:
            raise CrossheadError(f"{error.strerror or error}, while writing {path}.") from error
        finally:
            draft.discard()

    def __repr__(self) -> str:
        return f"<view of {self._facts['title']}: {', '.join(self.attentions)} attention>"

    def _repr_html_(self) -> str:
        # As ASCII, since the script's hash would not hold in a host page of another encoding.
        markup = html.escape(self.html()).encode("ascii", "xmlcharrefreplace").decode()
        # In a frame of its own, it can neither restyle the notebook nor reach it.
        return (
            '<iframe sandbox="allow-scripts" title="Attention" width="100%" style="border: 0" '
            f'height="{NOTEBOOK_HEIGHT}" srcdoc="{markup}"></iframe>'
        )

    def _arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {}
        for kind in self.attentions:
            own = self._of(kind)
            arrays[kind] = self.weights(kind)
            arrays[f"{kind}_queries"], arrays[f"{kind}_keys"] = self.queries(kind), self.keys(kind)
            arrays[f"{kind}_layers"] = [one.layer for one in own]
            arrays[f"{kind}_heads"] = own[0].heads
        return arrays

    def _kind(self, attention: str | None) -> str:
        kind = self.attentions[-1] if attention is None else attention
        if kind not in self.attentions:
            raise CrossheadError(
                f"This model has {' and '.join(self.attentions)} attention, and no {kind!r}."
            )
        return kind

    def _of(
        self, attention: str | None, layers: Some = None, heads: Sequence[int] | None = None
    ) -> list[Attention]:
        kind = self._kind(attention)
        each = zip(*(one.attentions for one in self._observations), strict=True)
        own = {passes[0].layer: passes for passes in each if passes[0].kind == kind}
        chosen = listed("layers", layers) or list(own)
        require_among("layer", chosen, own)
        for layer in chosen:
            require_among("head", heads or (), own[layer][0].heads)
        return [side_by_side(own[layer]) for layer in chosen]
