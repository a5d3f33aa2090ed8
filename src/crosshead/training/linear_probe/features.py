"""Extracts features by running a frozen body once over the examples, as prediction does."""

import math
import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from ...checkpoints.checkpoint import Checkpoint
from ...errors import OptionError
from ...nn import SequenceClassifier
from ...nn.heads import Head
from ...progress import progress_bar
from ...runtime.batching import batches, token_budget
from ...runtime.settings import Runtime
from ..objectives import Objective
from ..objectives.objective import Unit

MAX_BYTES = 8 * 2**30
GROUP = 256  # units that are sorted by length together; work can stop between groups


def headless(checkpoint: Checkpoint, model: Head, runtime: Runtime) -> Head:
    """A model like this one, whose output is the features that its head would be given."""
    body = checkpoint.body(runtime.convert)
    options = {"pooling": model.pooling} if isinstance(model, SequenceClassifier) else {}
    kind: Any = type(model)
    extractor = kind(body, 1, **options)
    extractor.output = nn.Identity()
    return extractor.eval()


def check_size(model: Any, units: Sequence[Unit]) -> None:
    # The fit holds a few copies of the features and of the logits.
    row = 4 * model.body.config.width + 2 * model.output.out_features
    if (size := 4 * row * sum(len(one.targets) for one in units)) > MAX_BYTES:
        raise OptionError(
            "Fitting this head alone would take {:.0f} GiB, past the limit of {}. Train on a part "
            "of the data, or with {freeze:False}.",
            *(size / 2**30, MAX_BYTES // 2**30),
        )


def extract(
    extractor: Head, objective: Objective, units: Sequence[Unit], deadline: float = math.inf
) -> Iterator[Tensor]:
    """Yield features, a row for each target, a group of units at a time until the deadline."""
    with progress_bar("reading", len(units), None) as advance:
        for start in range(0, len(units), GROUP):
            group = units[start : start + GROUP]
            rows: dict[int, Tensor] = {}
            for batch in batches([len(one.ids) for one in group], token_budget(objective.device)):
                chosen = [group[at] for at in batch]
                with torch.no_grad():
                    outputs = objective.outputs(extractor, chosen).float().cpu()
                counts = [len(one.targets) for one in chosen]
                rows |= dict(zip(batch, outputs.split(counts), strict=True))
            advance(len(group))
            yield torch.cat([rows[at] for at in range(len(group))])
            if time.monotonic() > deadline:
                return


def extracted(units: Sequence[Unit], features: Tensor) -> Sequence[Unit]:
    """The leading units whose features have been extracted."""
    return units[: bisect_right(list(accumulate(len(one.targets) for one in units)), len(features))]
