"""The search loop, with continuous batching: requests may join or leave between steps."""

import math
from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Protocol

from torch import Tensor

from ..errors import CrossheadError
from .options import Output, Request
from .ranking import Ranker
from .rules import banned_tokens, forced_token, penalise_repeats
from .sampling import Sampler
from .strategies import Beam, Candidate, Greedy, Hypothesis

Row = tuple[Request, Hypothesis]
Offer = tuple[float, int, Hypothesis, int]  # a Candidate's fields: most are not worth making one


class Step(Protocol):
    def __call__(
        self, parents: Sequence[int], tokens: Sequence[int], admitted: Sequence[Request]
    ) -> Tensor:
        """Logits for each row's next token, (rows, vocabulary), which search may overwrite.

        Row i continues row `parents[i]` of the step before with `tokens[i]`. After those comes one
        row for each admitted request. Rows that nobody continues are over.
        """


class Search:
    """Each request has its own position and options, and none affects another's result."""

    def __init__(self, step: Step, ranker: Ranker | None = None) -> None:
        self._step = step
        self._ranker = ranker or Ranker()
        self._active: dict[Request, Greedy] = {}
        self._admitted: list[Request] = []

    @property
    def requests(self) -> list[Request]:
        """The requests that have not finished."""
        return [*self._active, *self._admitted]

    def admit(self, request: Request) -> None:
        if request in self._active or request in self._admitted:
            raise ValueError("this request is already under way; make another to run it twice")
        self._admitted.append(request)

    def cancel(self, request: Request) -> None:
        self._active.pop(request, None)
        self._admitted = [other for other in self._admitted if other is not request]

    def certain(self, request: Request) -> Hypothesis:
        """The tokens with which a running request's output is sure to begin."""
        strategy = self._active.get(request)
        if strategy is None or isinstance(strategy, Beam):
            return Hypothesis((), 0.0, 0)
        return strategy.running[0]

    def source_attention(self, keys: int, row: int) -> tuple[float, ...]:
        """What a row of the last step has paid each token of its source, if the step can tell."""
        return ()

    def step(self) -> list[tuple[Request, Output]]:
        """Give every request one more token, and return those that it completes."""
        going = [one for strategy in self._active.values() for one in strategy.running]
        admitted, self._admitted = self._admitted, []
        if not going and not admitted:
            return []
        logits = self._step([one.row for one in going], [one.tokens[-1] for one in going], admitted)
        for request in admitted:
            options = request.options
            kind = Beam if options.beams > 1 else Sampler if options.temperature else Greedy
            strategy = self._active[request] = kind(request)
            if request.reports_attention:
                strategy.attention_of = partial(self.source_attention, len(request.source))

        completed = []
        for request, candidates in self._candidates(logits).items():
            strategy = self._active[request]
            if candidates:
                candidates.sort(key=itemgetter(0), reverse=True)
                strategy.advance(list(map(Candidate._make, candidates[: strategy.wanted])))
            else:
                strategy.give_up()
            if not strategy.running:
                completed.append((request, self._active.pop(request).finished[0]))
        return completed

    def _candidates(self, logits: Tensor) -> dict[Request, list[Offer]]:
        rows = [(request, one) for request, state in self._active.items() for one in state.running]
        normalisers = self._apply_rules(logits, rows)
        wanted = max(strategy.wanted for strategy in self._active.values())
        values, tokens = self._ranker.best(logits, min(wanted, logits.shape[-1]))

        candidates: dict[Request, list[Offer]] = {request: [] for request in self._active}
        for row, (request, parent) in enumerate(rows):
            so_far, forced = parent.log_probability, forced_token(request, parent.tokens)
            if forced is not None:
                candidates[request].append((so_far, forced, parent, row))
                continue
            if isinstance(strategy := self._active[request], Sampler):
                values[row], tokens[row] = strategy.draw(logits[row])
            candidates[request] += [
                (so_far + (value - normalisers[row]), token, parent, row)
                for value, token in zip(values[row], tokens[row], strict=True)
                if value > -math.inf
            ]
        return candidates

    def _apply_rules(self, logits: Tensor, rows: Sequence[Row]) -> list[float]:
        """Penalise and ban in place. Return each row's normaliser."""
        normalisers = self._ranker.normalisers(logits)
        if not all(map(math.isfinite, normalisers)):
            raise CrossheadError(
                "The model's output is not finite, so its weights are probably damaged. "
                "Download or train it again."
            )
        banned_rows: list[int] = []
        banned: list[int] = []
        for row, (request, parent) in enumerate(rows):
            if request.options.repetition_penalty != 1:
                # transformers penalises logits in greedy search, and log-probabilities in beams.
                origin = normalisers[row] if request.options.beams > 1 else 0.0
                penalise_repeats(logits[row], request, parent.tokens, origin)
            if request.constraint:
                logits[row].masked_fill_(
                    request.constraint(parent.tokens).to(logits.device), -math.inf
                )
            own = banned_tokens(request, parent.tokens)
            banned += own
            banned_rows += [row] * len(own)
        if banned:
            logits[banned_rows, banned] = -math.inf
        if any(request.options.renormalize for request in self._active):
            after = self._ranker.normalisers(logits)
            for row, (request, _) in enumerate(rows):
                if request.options.renormalize:
                    normalisers[row] = after[row]
        return normalisers
