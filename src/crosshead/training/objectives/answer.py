"""Question answering: predict where the answer starts and ends in the context."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...errors import logger
from ...evaluation.examples import Example
from ...nn import SpanExtractor
from ...tasks.framing import question_windows
from ...text.characters import Composed
from ..data.corpus import Split
from .objective import Objective, Unit, unit

PADDING_LOGIT = -1e4


class Answering(Objective):
    name = "answer"
    head = SpanExtractor
    measure = "boundary accuracy"
    default_model = "distilbert/distilbert-base-cased-distilled-squad"
    own_settings = ("pair_column", "label_column")

    def prepare(self, train: Split, valid: Split | None) -> list[set[str]]:
        for split in filter(None, (train, valid)):
            for at, example in enumerate(split.examples):
                place = None
                if example.expected and not (place := located(example)):
                    raise split.error_at(
                        example,
                        "the answer {!r} is not in its context. Copy it from there word for word.",
                        example.expected[0][:80],
                    )
                split.examples[at] = example._replace(detail=place)
        if not any(example.expected for example in train.examples):
            first = train.examples[0]
            raise train.error_at(first, "no question has an answer. Check {label_column}.")
        if train.skipped:
            logger.warning("To teach that a question has no answer, write [] as its answer.")
        return super().prepare(train, valid)

    def units(self, example: Example) -> Iterator[Unit]:
        question = self.tokenize(Composed(example.input[0]).text).ids
        context = Composed(example.input[1])
        ids, spans = self.tokenize(context.text)
        first = last = -1
        if example.detail:
            first = bisect_right([end for _, end in spans], context.own_offset(example.detail[0]))
            last = (
                bisect_left([start for start, _ in spans], context.own_offset(example.detail[1]))
                - 1
            )
        placed = question_windows(self.tokenizer, self.limit, question, ids, self.notes)
        for tokens, (read, _), shift in placed:
            # As in prediction, the choice is among the context and a first token that means "none".
            inside = first in read and last in read
            targets = [1 + at - read.start if inside else 0 for at in (first, last)]
            yield unit(tokens, targets, [0, *(at + shift for at in read)])

    def outputs(self, model: Any, units: Sequence[Unit]) -> Tensor:
        ids, layout, segments = self.packed(units)
        logits = torch.stack(model(ids, layout, segments), dim=-1)[self.wanted_rows(units, layout)]
        each = list(logits.split([len(one.wanted) for one in units]))
        return pad_sequence(each, batch_first=True, padding_value=PADDING_LOGIT).mT.flatten(0, 1)

    def loss(self, logits: Tensor, targets: Tensor, smoothing: float, scale: float) -> Tensor:
        log_probs, real = logits.float().log_softmax(dim=-1), logits > PADDING_LOGIT / 2
        even = (log_probs * real).sum(dim=-1) / real.sum(dim=-1)  # smoothing leaves padding out
        chosen = log_probs.gather(1, targets[:, None])[:, 0]
        return -scale * ((1 - smoothing) * chosen + smoothing * even).sum()


def located(example: Example) -> tuple[int, int] | None:
    """The first answer's character span: at the stated start, or else the nearest match to it."""
    context, words = example.input[1], example.expected[0].split()
    stated = int(example.detail) if example.detail.isdecimal() else None
    pattern = r"\s+".join(map(re.escape, words))
    attempts = [(rf"(?<!\w){pattern}(?!\w)", 0), (pattern, 0), (pattern, re.IGNORECASE)]
    for spelling, flags in attempts[stated is not None :]:
        if places := [found.span() for found in re.finditer(spelling, context, flags)]:
            return min(places, key=lambda place: abs(place[0] - (stated or 0)))
    return None
