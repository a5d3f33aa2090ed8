"""Decoding steps that a GPU replays as CUDA graphs.

A step of a small model is over a thousand short kernels, and Python takes many times longer to
launch them than they take to run. The graph is captured from the model's own code.
"""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from ..errors import logger
from ..nn import LanguageModel, Packed
from ..nn.attention import Attend
from ..nn.hooks import all_are_hooked
from .fixed_layout import FixedLayout, padded

FEWEST_KEYS = 256  # that a graph has room for; sizes double from there, and rows' from 1
MOST_SLOTS = 2**18  # rows times keys; past it, padding would cost more than launching does
PLAIN_MODULES = ("crosshead.", "torch.nn.modules.")

Forward = Callable[..., Sequence[Tensor]]  # from ids and layouts to tensors with a row for each


class Capturer:
    """Captures one model's graphs. They never run at once, so they share their working memory."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)
        self._last: Any = None  # a pool lasts only as long as some graph in it
        self._has_failed = False

    def capture(self, run: Callable[[], Sequence[Tensor]]) -> tuple[Any, Sequence[Tensor]] | None:
        """The graph, and the tensors into which it writes. None if this GPU will not have it."""
        if self._has_failed:
            return None
        graph, pool = torch.cuda.CUDAGraph(), self._last and self._last.pool()
        try:
            with torch.cuda.device(self._stream.device), torch.cuda.stream(self._stream):
                with torch.inference_mode(False):  # or the caller's own later captures would fail
                    graph.capture_begin(pool, capture_error_mode="thread_local")
                try:
                    outputs = run()
                finally:
                    graph.capture_end()
        except RuntimeError as error:
            self._has_failed = True
            logger.warning("No CUDA graph (%s); decoding is slower.", str(error).split("\n")[0])
            return None
        self._last = graph
        return graph, outputs


CAPTURERS: WeakKeyDictionary[nn.Module, Capturer] = WeakKeyDictionary()


class Graph:
    """A step of a fixed size. Its first run is plain, and makes whatever a capture cannot."""

    def __init__(self, ids: Tensor, layouts: Sequence[FixedLayout]) -> None:
        self._ids, self._layouts = ids, layouts
        self._has_run = False
        self._captured: tuple[Any, Sequence[Tensor]] | None = None

    def run(
        self,
        forward: Forward,
        tokens: Sequence[int],
        layouts: Sequence[Packed],
        capturer: Capturer | None,
    ) -> list[Tensor]:
        self._ids.copy_(padded(torch.tensor(tokens), len(self._ids)))
        for fixed, layout in zip(self._layouts, layouts, strict=True):
            fixed.load(layout)
        if capturer and self._has_run and not self._captured:
            self._captured = capturer.capture(lambda: forward(self._ids, *self._layouts))
        if self._captured:
            self._captured[0].replay()
        outputs = self._captured[1] if self._captured else forward(self._ids, *self._layouts)
        self._has_run = True
        return [output[: len(tokens)].clone() for output in outputs]


class Graphs:
    """Those of one search. Anywhere but on CUDA, the same fixed layouts run uncaptured."""

    def __init__(self, model: LanguageModel, device: torch.device) -> None:
        self._model, self._device = model, device
        modules = list(model.modules())
        self._is_plain = all(
            type(one).__module__.startswith(PLAIN_MODULES) and "forward" not in vars(one)
            for one in modules
        )
        self._hooks = [x for one in modules for x in (one._forward_hooks, one._forward_pre_hooks)]
        self._weights = [weight.data for weight in model.parameters()]  # which graphs point into
        decoder = getattr(model.body, "decoder", model.body)
        self._windows = {x.window for x in decoder.modules() if isinstance(x, Attend) and x.window}
        self._graphs: dict[tuple[int, int], Graph] = {}
        self._made_for: list[object] = []

    def takes(self, layouts: Sequence[Packed]) -> bool:
        """Whether a step in which each sequence reads one token can be a graph."""
        if not self._is_plain or any(self._hooks) or all_are_hooked():
            return False
        rows, keys = size_for(layouts)
        fits = max(layouts[0].key_lengths) <= self._model.body.config.max_positions
        return fits and rows * keys <= MOST_SLOTS and all(min(x.key_lengths) for x in layouts)

    def run(
        self,
        forward: Forward,
        tokens: Sequence[int],
        layouts: Sequence[Packed],
        form: object = None,
    ) -> list[Tensor]:
        """The target's layout comes first. `form` differs whenever `forward` would do otherwise."""
        local = map(layouts[0].within, self._windows)
        stores: list[Any] = [one.cells.store for one in (*layouts, *local) if one.cells]
        made_for = [form, *(store._pointing.setdefault(Graphs, object()) for store in stores)]
        if made_for != self._made_for:
            self._graphs, self._made_for = {}, made_for
        rows, keys = size_for(layouts)
        # A larger graph serves too, so that none is captured as a batch drains.
        size = min((x for x in self._graphs if x[0] >= rows and x[1] >= keys), default=(rows, keys))
        if size not in self._graphs:
            fixed = [
                FixedLayout.like(layout, () if at else self._windows, rows, keys, self._device)
                for at, layout in enumerate(layouts)
            ]
            self._graphs[size] = Graph(torch.zeros_like(fixed[0].positions), fixed)
        if self._device.type == "cuda" and self._model not in CAPTURERS:
            CAPTURERS[self._model] = Capturer(self._device)
        return self._graphs[size].run(forward, tokens, layouts, CAPTURERS.get(self._model))


def size_for(layouts: Sequence[Packed]) -> tuple[int, int]:
    """Rows and keys, as powers of two."""
    rows, keys = len(layouts[0].lengths), max(max(one.key_lengths) for one in layouts)
    return 1 << (rows - 1).bit_length(), max(1 << (keys - 1).bit_length(), FEWEST_KEYS)


def graphs_for(model: LanguageModel, device: torch.device) -> Graphs | None:
    return Graphs(model, device) if device.type == "cuda" else None
