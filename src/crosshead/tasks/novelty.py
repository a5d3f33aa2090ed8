"""How unlike a classifier's training texts a new text is."""

from dataclasses import dataclass
from functools import cached_property

import numpy
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.manifest import EXAMPLES_FILE
from ..checkpoints.weights import open_file
from ..errors import CrossheadError

NEIGHBOURS = 3
# A distance is multiplied by 1.2 at a score of 0.9, and by about 2 at a score of 0.
DOUBT_SLOPE, DOUBT_POWER = 10, 0.3
UNFAMILIAR = 0.5  # the novelty above which a text needs review


@dataclass(frozen=True)
class KnownTexts:
    """Vectors of training texts. Their fields are the tensors of `EXAMPLES_FILE`."""

    vectors: Tensor  # (texts, width), each of length 1
    classes: Tensor  # of each; all 0 unless the model gives one label a text
    usual: Tensor  # the distance that few held-out texts exceeded

    @cached_property
    def _by_class(self) -> dict[int, NDArray[numpy.float32]]:
        names, counts = self.classes.unique(return_counts=True)
        parts = self.vectors[self.classes.argsort(stable=True)].float().split(counts.tolist())
        return {name: part.numpy() for name, part in zip(names.tolist(), parts, strict=True)}

    def distance(self, vector: NDArray[numpy.floating], predicted: int, score: float) -> float:
        """The mean cosine distance to the nearest texts of the predicted class, and up to twice
        that where the model is unsure of the class.

        That finds more unknown kinds of text than the nearest of any class, and costs far less.
        """
        own = self._by_class.get(predicted)
        own = self._by_class[min(self._by_class)] if own is None else own
        direction = (vector / max(numpy.square(vector).sum() ** 0.5, 1e-12)).astype(numpy.float32)
        cosines = numpy.einsum("tw,w->t", own, direction)  # not BLAS, whose sums vary with threads
        doubt = (1 + DOUBT_SLOPE * (1 - score)) ** DOUBT_POWER if len(self._by_class) > 1 else 1.0
        return max(1 - float(numpy.sort(cosines)[-NEIGHBOURS:].mean()), 0.0) * doubt

    def novelty(self, vector: NDArray[numpy.floating], predicted: int, score: float) -> float:
        """The distance on a scale from 0 to 1, where `usual` is `UNFAMILIAR`."""
        distance = self.distance(vector, predicted, score)
        return distance / (distance + float(self.usual))


def read_known_texts(checkpoint: Checkpoint) -> KnownTexts | None:
    """What `train` stored with a classifier, if it did and the user has not deleted it."""
    if not checkpoint.manifest.get("novelty") or not (checkpoint.folder / EXAMPLES_FILE).exists():
        return None
    with checkpoint.named_errors():
        stored = open_file(checkpoint.folder / EXAMPLES_FILE)
        known = KnownTexts(**{name: one.read() for name, one in stored})
        shape = len(known.classes), checkpoint.config.width
        if known.vectors.shape != shape or not shape[0] or not torch.all(known.usual > 0):
            raise CrossheadError(
                f"{EXAMPLES_FILE} is not this model's. Restore it, or train again."
            )
    return known
