"""The job behind a completion: `n` outputs for each prompt, with any log-probabilities."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor

from ...decoding import Request
from ...decoding.strategies import Hypothesis
from ...tasks.generate import Generator
from ..jobs import Notify, Planner
from ..limits import MAX_LOGPROBS, Limits, require
from ..refusals import Naming
from ..streaming import StreamingJob


class Scored(NamedTuple):
    token: int
    logprob: float
    likeliest: list[tuple[int, float]]


@dataclass(frozen=True, kw_only=True)
class Order:
    """What a request asks for, in the library's terms."""

    task: Generator  # as it was loaded
    writer: Generator  # the same, or with the request's tools
    planner: Planner
    naming: Naming
    prompts: list[Any]
    options: dict[str, Any]
    choices: int  # for each prompt
    streams: bool
    alternatives: int | None = None  # None: no log-probabilities
    token_bias: dict[int, float] = field(default_factory=dict)


class ChoicesJob(StreamingJob):
    """Its inputs are the order's prompts, each repeated for its choices."""

    def __init__(self, order: Order, limits: Limits, notify: Notify) -> None:
        inputs = [prompt for prompt in order.prompts for _ in range(order.choices)]
        limits.check_count(inputs, order.naming.inputs, " Each of n counts.")
        if order.alternatives is not None:
            length = order.options.get("max_new_tokens", limits.new_tokens)
            problem = f"the reply could hold over {MAX_LOGPROBS:,} of them. Ask for fewer."
            count = len(inputs) * length * (1 + order.alternatives)
            require(count <= MAX_LOGPROBS, "logprobs", problem, 413)
        limits = replace(limits, beams=1)  # whatever the checkpoint says
        super().__init__(
            order.task, inputs, order.options, limits, notify, order.planner, order.naming
        )
        self.order = order
        self.long |= order.writer is not order.task  # its tools' grammar may be slow to compile
        self.scores: list[dict[int, Scored]] = [{} for _ in inputs]  # by place

    @property
    def writer(self) -> Generator:
        return self.order.writer

    def on_step(self, index: int, so_far: Hypothesis) -> None:
        if self.order.streams:
            super().on_step(index, so_far)

    def scored(self, index: int, first: int = 0) -> list[Scored]:
        """A finished output's tokens from this place on, without an end token."""
        tokens, ends = self.outputs[index].tokens, self.units[index].options.end_tokens
        places = range(first, len(tokens) if self.scores[index] else 0)
        return [self.scores[index][place] for place in places if tokens[place] not in ends]

    def usage(self) -> dict[str, int]:
        read = sum(map(self.tokens_read, range(0, len(self.inputs), self.order.choices)))
        written = sum(len(output.tokens) for output in self.outputs)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def _adjusted(self, index: int, unit: Any) -> Request:
        request, order = super()._adjusted(index, unit), self.order
        seed = request.options.seed
        seed = None if seed is None else seed + index % order.choices
        options = replace(request.options, seed=seed, token_bias=tuple(order.token_bias.items()))
        # Not a method, which would tie the job in a cycle and keep its memory until a collection.
        listener = partial(record, self.scores[index], order.alternatives)
        return replace(
            request, options=options, on_choice=None if order.alternatives is None else listener
        )


def record(scores: dict[int, Scored], count: Any, place: int, token: int, row: Tensor) -> None:
    values, tokens = row.topk(min(count, len(row)))
    likeliest = list(zip(tokens.tolist(), values.tolist(), strict=True))
    scores[place] = Scored(token, row[token].item(), likeliest)
