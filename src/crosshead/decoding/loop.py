"""The search loop, with continuous batching: requests may join or leave between steps."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Protocol

from torch import Tensor

from ..errors import CrossheadError
from .drafts import Drafter
from .options import Ids, Output, Request
from .ranking import Ranker
from .rules import banned_tokens, forced_token, penalise_repeats, shift_logits
from .sampling import Sampler
from .strategies import Beam, Candidate, Greedy, Hypothesis

Row = tuple[Request, Hypothesis]
Offer = tuple[float, int, Hypothesis, int]  # a Candidate's fields: most are not worth making one
Drafts = Mapping[int, Ids]  # for a row, guesses at the tokens after its own
OnToken = Callable[[Request, Hypothesis], None]


class Step(Protocol):
    def __call__(
        self,
        parents: Sequence[int],
        tokens: Sequence[int],
        admitted: Sequence[Request],
        drafts: Drafts,
    ) -> Tensor:
        """Logits for each row's next token, (rows, vocabulary), which search may overwrite.

        Row i continues row `parents[i]` of the step before with `tokens[i]`. After those comes one
        row for each admitted request, and then one for each drafted token. Rows that
        nobody continues are over.
        """


class Search:
    """Each request has its own position and options, and none affects another's result."""

    def __init__(self, step: Step, ranker: Ranker | None = None, draft_rows: int = 0) -> None:
        """Drafted tokens fill a step up to `draft_rows`."""
        self._draft_rows = draft_rows
        self._drafters: dict[Request, Drafter] = {}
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
        self._drafters.pop(request, None)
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

    def step(self, on_token: OnToken | None = None) -> list[tuple[Request, Output]]:
        """Give every request one more token or several, and return those that it completes.

        `on_token` is told of each token that is not the last of its request's in this step.
        """
        going = [(request, one) for request, own in self._active.items() for one in own.running]
        admitted, self._admitted = self._admitted, []
        if not going and not admitted:
            return []
        drafts = self._drafts(going)
        parents, tokens = [one.row for _, one in going], [one.tokens[-1] for _, one in going]
        logits = self._step(parents, tokens, admitted, drafts)
        for request in admitted:
            options = request.options
            kind = Beam if options.beams > 1 else Sampler if options.temperature else Greedy
            strategy = self._active[request] = kind(request)
            if request.reports_attention:
                strategy.attention_of = partial(self.source_attention, len(request.source))

        row = len(going) + len(admitted)
        completed = self._advance(list(self._active), logits[:row] if drafts else logits, 0)
        # A drafted token's row counts only if the search, by its own rules, chose that token.
        for index, draft in drafts.items():
            request = going[index][0]
            for own, token in enumerate(draft, start=row):
                if request not in self._active or self.certain(request).tokens[-1] != token:
                    break
                if on_token:
                    on_token(request, self.certain(request))
                completed += self._advance([request], logits[own : own + 1], own)
            row += len(draft)
        return completed

    def _drafts(self, going: Sequence[Row]) -> Drafts:
        drafts, spare = {}, self._draft_rows - len(going)
        for index, (request, so_far) in enumerate(going if spare > 0 else ()):
            if request.options.beams == 1 and len(so_far.tokens) >= len(request.replay):
                if request not in self._drafters:
                    self._drafters[request] = Drafter(request)
                if draft := self._drafters[request].draft(so_far.tokens, spare):
                    drafts[index] = draft
                    spare -= len(draft)
        return drafts

    def _advance(
        self, requests: Sequence[Request], logits: Tensor, first_row: int
    ) -> list[tuple[Request, Output]]:
        """Give these requests a token each, from logits that begin at this row of the step's."""
        rows = [(request, one) for request in requests for one in self._active[request].running]
        listened = ((row, request) for row, (request, _) in enumerate(rows) if request.on_choice)
        unruled = {request: logits[row].log_softmax(dim=0) for row, request in listened}
        completed = []
        for request, candidates in self._candidates(rows, logits, first_row).items():
            strategy = self._active[request]
            if candidates:
                candidates.sort(key=itemgetter(0), reverse=True)
                if request.on_choice:
                    _, token, parent, _ = candidates[0]
                    request.on_choice(len(parent.tokens), token, unruled[request])
                strategy.advance(list(map(Candidate._make, candidates[: strategy.wanted])))
            else:
                strategy.give_up()
            if not strategy.running:
                completed.append((request, self._active.pop(request).finished[0]))
                self._drafters.pop(request, None)
        return completed

    def _candidates(
        self, rows: Sequence[Row], logits: Tensor, first_row: int
    ) -> dict[Request, list[Offer]]:
        normalisers = self._apply_rules(logits, rows)
        wanted = max(self._active[request].wanted for request, _ in rows)
        values, tokens = self._ranker.best(logits, min(wanted, logits.shape[-1]))

        candidates: dict[Request, list[Offer]] = {request: [] for request, _ in rows}
        for row, (request, parent) in enumerate(rows):
            so_far, forced = parent.log_probability, forced_token(request, parent.tokens)
            if forced is not None:
                candidates[request].append((so_far, forced, parent, first_row + row))
                continue
            if isinstance(strategy := self._active[request], Sampler):
                values[row], tokens[row] = strategy.draw(logits[row])
            if len(parent.tokens) < len(request.replay):  # after the draw, to keep a seed's course
                token = request.replay[len(parent.tokens)]
                values[row], tokens[row] = [logits[row, token].item()], [token]
            candidates[request] += [
                (so_far + (value - normalisers[row]), token, parent, first_row + row)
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
            shift_logits(logits[row], request.options, parent.tokens)
            if request.constraint and len(parent.tokens) >= len(request.replay):
                logits[row].masked_fill_(
                    request.constraint(parent.tokens).to(logits.device), -math.inf
                )
            own = banned_tokens(request, parent.tokens)
            banned += own
            banned_rows += [row] * len(own)
        if banned:
            logits[banned_rows, banned] = -math.inf
        if any(request.options.renormalize for request, _ in rows):
            after = self._ranker.normalisers(logits)
            for row, (request, _) in enumerate(rows):
                if request.options.renormalize:
                    normalisers[row] = after[row]
        return normalisers
