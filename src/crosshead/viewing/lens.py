"""The logit lens: what the head would make of each layer's output, if the model stopped there."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..nn import EncoderDecoder, LanguageModel, SequenceClassifier
from ..nn.heads import Head
from ..nn.pooling import pool
from ..nn.stacks import Stack

MOST_READINGS = 4096  # rows times layers, since each may score a whole vocabulary


def last_stack(model: nn.Module) -> Stack | None:
    """The stack whose output a head of ours reads."""
    if not isinstance(model, Head) or type(model).forward.__module__ != Head.__module__:
        return None
    stack = model.body.decoder if isinstance(model.body, EncoderDecoder) else model.body
    return stack if isinstance(stack, Stack) else None


class Lens:
    """`states` are each layer's output, (1, tokens, width). With none, it has nothing to show."""

    def __init__(self, model: nn.Module, states: Sequence[Tensor]) -> None:
        self._model: Any = model
        self._stack, self._states = last_stack(model), states
        self.most_rows = MOST_READINGS // len(states) if states else 0

    def logits(self, rows: Sequence[int] | None = None) -> Iterator[Tensor]:
        """For each layer, the head's output: at these rows, or for the whole text."""
        model = self._model
        for state in self._states if self._stack else ():
            hidden = self._stack.norm(state if rows is None else state[:, rows])  # type: ignore[union-attr]
            if isinstance(model, SequenceClassifier):
                ids = hidden.new_zeros(hidden.shape[:2], dtype=torch.long)
                own = model.classify(pool(hidden, ids, None, model.pooling))
            elif isinstance(model, LanguageModel):
                own = model.project(hidden)
            else:
                own = model.output(model.norm(model.transform(hidden)))
            yield own[0].float()


def reading(scores: Tensor, final: int, name: Callable[[int], str]) -> list[Any]:
    """A layer's best guess, that guess's score, and the final answer's if that is another."""
    best = int(scores.argmax())
    return [
        name(best),
        round(scores[best].item(), 4),
        None if best == final else round(scores[final].item(), 4),
    ]
