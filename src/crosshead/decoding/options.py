"""What goes into a search and what comes out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from torch import Tensor

Ids = tuple[int, ...]
FinishReason = Literal["stop", "length"]


@dataclass(frozen=True, kw_only=True)
class Options:
    max_new_tokens: int
    end_tokens: Ids
    min_new_tokens: int = 0

    beams: int = 1
    length_penalty: float = 1.0  # a finished score is divided by its length to this power
    # Stop once `beams` outputs have finished (True), once a better one is unlikely (False), or
    # only once a better one is impossible ("never").
    early_stopping: bool | Literal["never"] = False

    # With one beam, a temperature above 0 draws each token at random.
    temperature: float = 0.0
    top_k: int = 0  # from only this many of the likeliest; 0 for all
    top_p: float = 1.0  # and of those, from the fewest that have this much of the probability
    seed: int | None = None

    forced_first_token: int | None = None
    forced_last_token: int | None = None  # when the length runs out
    banned_sequences: tuple[Ids, ...] = ()
    banned_first_tokens: Ids = ()
    no_repeat_ngram: int = 0  # no run of this many tokens twice
    no_source_ngram: int = 0  # nor copied from the source
    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0  # taken off the logit of each token that has been written
    frequency_penalty: float = 0.0  # the same, for each time
    token_bias: tuple[tuple[int, float], ...] = ()  # tokens, and what is added to their logits
    renormalize: bool = False  # share the probability of banned tokens among the others

    def around(self, tokens: Sequence[int], ends: bool = True) -> Ids:
        """A given output's tokens, with those that a search would put before and after them."""
        first = () if self.forced_first_token is None else (self.forced_first_token,)
        return (*first, *tokens, *self.end_tokens[:ends])


class Constraint(Protocol):
    """Holds one output to a grammar. Each method is given its new tokens so far."""

    def __call__(self, tokens: Ids) -> Tensor:
        """Marks the tokens that may not come next."""

    def forced(self, tokens: Ids) -> Sequence[int]:
        """Tokens that spell what must come next, if anything must."""


@dataclass(frozen=True, eq=False)
class Request:
    source: Ids  # for the encoder, if there is one
    prompt: Ids  # the decoder's input before any new token
    options: Options
    stop: Callable[[Ids], bool] | None = None  # given the new tokens, may end the output there
    constraint: Constraint | None = None
    reports_attention: bool = False  # whether the output is to have `source_attention`
    # The next two are for one beam. This is given each token's place, the token, and every token's
    # log-probability before any rule.
    on_choice: Callable[[int, int, Tensor], None] | None = None
    replay: Ids = ()  # what a search that was lost had written, and this one must write again


@dataclass(frozen=True)
class Output:
    tokens: Ids  # the new ones, with the end token if there was one
    score: float  # log-probability, under the length penalty
    finish_reason: FinishReason
    source_attention: tuple[float, ...] = ()  # each source token's, summed over the new tokens
