"""Finds the inputs of each linear layer that int8 should leave in floating point.

Models with rotary positions give a sequence's first token a few activations that are thousands of
times the others, and cancel them again in the last layers. Rounded with the rest, they ruin that
token, on which every other leans. A few very large weights in the feed-forward's last matrix make
them, so the weights alone show where they are, and no sample text is needed.
"""

import torch
from torch import Tensor

OUTLIERS = 16  # inputs of each layer


class Outliers:
    """Is shown one model's linear layers in the order in which they run."""

    def __init__(self) -> None:
        self._written: Tensor | None = None  # the largest weight into each channel of the stream

    def inputs(self, path: str, weight: Tensor) -> list[int]:
        """The outliers among the inputs of the layer that has this path in the model."""
        name = path.rpartition(".")[2]
        if name == "contract":
            sizes = weight.detach().abs()
            written = sizes.amax(dim=1).float()
            self._written = (
                written if self._written is None else torch.maximum(self._written, written)
            )
            return largest(sizes.amax(dim=0))
        reads_stream = name in ("query_key_value", "expand", "gate")
        return largest(self._written) if reads_stream and self._written is not None else []


def largest(sizes: Tensor) -> list[int]:
    """With a stable sort, so that ties fall the same way on any number of threads."""
    return sizes.argsort(descending=True, stable=True)[: min(OUTLIERS, len(sizes) // 4)].tolist()
