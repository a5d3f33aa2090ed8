"""One run of a model, and the forms in which it can be looked at."""

import html
import os
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy

from ..data.draft import Draft
from ..errors import CrossheadError, OptionError, some_of
from .alignment import Alignment, align
from .page import page
from .predictions import Prediction
from .subject import Subject
from .switching import KINDS
from .tokens import Token, words
from .watching import Attention, Numbers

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
    """

    def __init__(
        self,
        subject: Subject,
        decoder_ids: Sequence[int],
        attentions: Sequence[Attention],
        prediction: Prediction | None,
        facts: dict[str, Any],
    ) -> None:
        self._attentions, self._prefix = attentions, subject.prefix
        self._first_step = max(len(subject.prompt) - 1, 0)
        sides = subject.ids, decoder_ids, subject.written
        self._read, self._decoded, self._written = ([*map(subject.names.token, x)] for x in sides)
        tokenizer = subject.names.tokenizer
        self.attentions = [kind for kind in KINDS if any(one.kind == kind for one in attentions)]
        self.warnings = subject.warnings
        self.written = tokenizer.decode(subject.written) if tokenizer else spelled(self._written)
        self._facts = facts | {
            "title": subject.title,
            "text": facts["text"] or spelled(self._read),
            "written": self.written,
            "warnings": self.warnings,
            "prediction": prediction,
            "tokens": {
                kind: {"queries": self.queries(kind), "keys": self.keys(kind)}
                for kind in self.attentions
            },
            "ids": {"encoder": subject.ids, "decoder": list(decoder_ids)},
        }

    def weights(self, attention: str | None = None) -> Numbers:
        """(layers, heads, queries, keys), of the layers and heads that the view was made with."""
        own = self._of(attention)
        if len({one.weights.shape for one in own}) > 1:
            raise OptionError("The layers differ in shape. View one at a time, with {layers}.")
        return numpy.stack([one.weights for one in own])

    def queries(self, attention: str | None = None) -> list[str]:
        """The token of each row."""
        first = self._of(attention)[0]
        tokens = self._read if first.kind == "encoder" else self._decoded
        return names(tokens, first.visible.shape[0])

    def keys(self, attention: str | None = None) -> list[str]:
        """The token of each column."""
        first = self._of(attention)[0]
        tokens = self._decoded if first.kind == "decoder" else self._read
        return names(tokens, first.visible.shape[1])

    def alignments(self, layers: Some = None, heads: Some = None) -> list[Alignment]:
        """For each written word, the source word with the most cross-attention in these heads."""
        if "cross" not in self.attentions:
            raise CrossheadError("Alignments come from cross-attention, which this model lacks.")
        chosen = listed("heads", heads)
        cross = self._of("cross", layers, chosen)
        rows = [one.weights[one.heads.index(head)] for one in cross for head in chosen or one.heads]
        weights = numpy.mean(rows, axis=0)[self._first_step :]
        return align(weights, words(self._read, self._prefix), words(self._written))

    def figure(
        self, attention: str | None = None, layers: Some = None, heads: Some = None
    ) -> "Figure":
        """A matplotlib figure: a heat map for each layer, and for each head if any are named."""
        from .figure import figure, panels

        chosen = listed("heads", heads)
        shown = panels(self._of(attention, layers, chosen), chosen)
        return figure(shown, self.queries(attention), self.keys(attention))

    def html(self) -> str:
        """The page, as a string. It needs no network."""
        return page(self._facts, self._attentions)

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
        # In a frame of its own, it can neither restyle the notebook nor reach it.
        return (
            '<iframe sandbox="allow-scripts" title="Attention" width="100%" style="border: 0" '
            f'height="{NOTEBOOK_HEIGHT}" srcdoc="{html.escape(self.html())}"></iframe>'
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

    def _of(
        self, attention: str | None, layers: Some = None, heads: Sequence[int] | None = None
    ) -> list[Attention]:
        kind = self.attentions[-1] if attention is None else attention
        if kind not in self.attentions:
            raise CrossheadError(
                f"This model has {' and '.join(self.attentions)} attention, and no {kind!r}."
            )
        own = {one.layer: one for one in self._attentions if one.kind == kind}
        chosen = listed("layers", layers) or list(own)
        require_among("layer", chosen, own)
        for layer in chosen:
            require_among("head", heads or (), own[layer].heads)
        return [own[layer] for layer in chosen]


def require_among(what: str, wanted: Iterable[int], there: Iterable[int]) -> None:
    if missing := sorted(set(wanted) - set(there)):
        raise CrossheadError(f"There is no {what} {missing[0]}, only {some_of(there, 32)}.")


def names(tokens: Sequence[Token], count: int) -> list[str]:
    """A model of someone's own may attend over other rows than its tokens. Those get numbers."""
    return [one.name for one in tokens] if len(tokens) == count else list(map(str, range(count)))


def spelled(tokens: Sequence[Token]) -> str:
    return " ".join(token.name for token in tokens)
