"""What goes into a search and what comes out."""

from dataclasses import dataclass
from typing import Literal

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

    forced_first_token: int | None = None
    forced_last_token: int | None = None  # when the length runs out
    banned_sequences: tuple[Ids, ...] = ()
    banned_first_tokens: Ids = ()
    no_repeat_ngram: int = 0  # no run of this many tokens twice
    no_source_ngram: int = 0  # nor copied from the source
    repetition_penalty: float = 1.0
    renormalize: bool = False  # share the probability of banned tokens among the others


@dataclass(frozen=True, eq=False)
class Request:
    source: Ids  # for the encoder, if there is one
    prompt: Ids  # what the decoder reads before it writes
    options: Options


@dataclass(frozen=True)
class Output:
    tokens: Ids  # the new ones, with the end token if there was one
    score: float  # log-probability, under the length penalty
    finish_reason: FinishReason
