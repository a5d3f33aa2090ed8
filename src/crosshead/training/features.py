"""Runs a frozen body once over the examples, on the path that predicts."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError
from ..nn import SequenceClassifier
from ..nn.heads import Head
from ..progress import progress_bar
from ..runtime.batching import batches, token_budget
from ..runtime.settings import Runtime
from .objectives import Objective
from .objectives.objective import Unit

MAX_BYTES = 4 * 2**30
GROUP = 256  # units that are sorted by length together; work can stop between groups


def headless(checkpoint: Checkpoint, model: Head, runtime: Runtime) -> Head:
    """A model like this one that gives what its head would be given."""
    body = checkpoint.body(runtime.convert)
    options = {"pooling": model.pooling} if isinstance(model, SequenceClassifier) else {}
    kind: Any = type(model)
    reader = kind(body, 1, **options)
    reader.output = nn.Identity()
    return reader.eval()


def extract(
    reader: Head,
    objective: Objective,
    units: Sequence[Unit],
    done: list[Tensor],
    deadline: float = math.inf,
    between: Callable[[], object] = lambda: None,
) -> int:
    """Adds each group's rows to `done`, which may hold some already. Returns the units covered."""
    size = 4 * reader.body.config.width * sum(len(one.targets) for one in units)
    if size > MAX_BYTES:
        raise CrossheadError(
            f"The frozen body's outputs would take {size / 2**30:.0f} GiB, past the limit of "
            f"{MAX_BYTES // 2**30}. Train on a part of the data, or with --no-freeze."
        )
    with progress_bar("reading", len(units), None) as advance, torch.no_grad():
        advance(len(done) * GROUP)
        for start in range(len(done) * GROUP, len(units), GROUP):
            group = units[start : start + GROUP]
            rows: dict[int, Tensor] = {}
            for batch in batches([len(one.ids) for one in group], token_budget(objective.device)):
                outputs = objective.outputs(reader, [group[at] for at in batch]).float().cpu()
                counts = [len(group[at].targets) for at in batch]
                rows |= dict(zip(batch, outputs.split(counts), strict=True))
            done.append(torch.cat([rows[at] for at in range(len(group))]))
            advance(len(group))
            between()
            if time.monotonic() > deadline:
                break
    return min(len(done) * GROUP, len(units))
