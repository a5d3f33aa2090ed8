"""How one request chooses among the candidates for its next token."""

from collections.abc import Callable
from typing import NamedTuple

from .options import FinishReason, Ids, Output, Request


class Hypothesis(NamedTuple):
    tokens: Ids
    log_probability: float
    row: int  # the row of the last step that this continues


class Candidate(NamedTuple):
    log_probability: float  # of the whole hypothesis with this token
    token: int
    parent: Hypothesis
    row: int

    def extended(self) -> Hypothesis:
        return Hypothesis((*self.parent.tokens, self.token), self.log_probability, self.row)


class Greedy:
    """Takes the likeliest token every time."""

    def __init__(self, request: Request) -> None:
        self.options = request.options
        self.stop = request.stop
        self.attention_of: Callable[[int], tuple[float, ...]] = lambda row: ()
        self.wanted = 1  # candidates from each row
        self.running = [Hypothesis((), 0.0, 0)]  # empty once the search is over
        self.finished: list[Output] = []  # best first

    def advance(self, candidates: list[Candidate]) -> None:
        """Take the next token from `candidates`, which are best first and at most `wanted`."""
        best = candidates[0]
        if self.ends(best):
            self.finished, self.running = [self.output(best)], []
        else:
            self.running = [best.extended()]

    def give_up(self) -> None:
        """Finish with the tokens so far, because the rules ban every next token."""
        tokens, log_probability, _ = self.running[0]
        score = self.penalised(log_probability, max(len(tokens), 1))
        self.finished, self.running = self.finished or [Output(tokens, score, "length")], []

    def ends(self, candidate: Candidate) -> bool:
        full = len(candidate.parent.tokens) + 1 >= self.options.max_new_tokens
        return full or candidate.token in self.options.end_tokens or self.is_stopped(candidate)

    def is_stopped(self, candidate: Candidate) -> bool:
        return self.stop is not None and self.stop(candidate.extended().tokens)

    def output(self, candidate: Candidate) -> Output:
        options, tokens = self.options, candidate.extended().tokens
        forced = len(tokens) == options.max_new_tokens and options.forced_last_token is not None
        ended = candidate.token in options.end_tokens and not forced
        stopped = ended or self.is_stopped(candidate)
        score = self.penalised(candidate.log_probability, len(tokens))
        reason: FinishReason = "stop" if stopped else "length"
        return Output(tokens, score, reason, self.attention_of(candidate.row))

    def penalised(self, log_probability: float, length: int) -> float:
        return log_probability / length**self.options.length_penalty


class Beam(Greedy):
    """Keeps several hypotheses, and makes the same choices as transformers' beam search."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        options = request.options
        # Enough to go on with a full beam even if every hypothesis ends in every possible way.
        self.wanted = options.beams * max(2, 1 + len(options.end_tokens))

    def advance(self, candidates: list[Candidate]) -> None:
        beams = self.options.beams
        self.running = []
        for rank, candidate in enumerate(candidates):
            if self.ends(candidate):
                if rank < beams:
                    self.finished.append(self.output(candidate))
            elif len(self.running) < beams:
                self.running.append(candidate.extended())
        self.finished.sort(key=lambda output: -output.score)
        del self.finished[beams:]
        if self.running and len(self.finished) == beams and not self.may_improve():
            self.running = []

    def may_improve(self) -> bool:
        options, best = self.options, self.running[0]
        if options.early_stopping is True:
            return False
        longer_is_better = options.early_stopping == "never" and options.length_penalty > 0
        length = options.max_new_tokens if longer_is_better else len(best.tokens)
        return self.penalised(best.log_probability, length) > self.finished[-1].score
