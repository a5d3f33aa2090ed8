"""A job that reports its tokens as they are chosen."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..decoding.strategies import Hypothesis
from ..tasks.chat import Chat
from ..tasks.generate import Generator
from .jobs import Job


class NewToken(NamedTuple):
    """A generated token, and what it adds to an input's text and to any reasoning before that."""

    input: int
    id: int
    logprob: float
    text: str
    reasoning: str


@dataclass
class Progress:
    """How much of one output has been reported."""

    characters: int = 0
    reasoning: int = 0
    log_probability: float = 0.0


class StreamingJob(Job):
    """Each input is one prompt. Its last token is not reported: `last_token` gives that."""

    task: Generator

    @cached_property
    def _progress(self) -> dict[int, Progress]:
        return defaultdict(Progress)

    @property
    def writer(self) -> Generator:
        """The task that reads the tokens."""
        return self.task

    def on_step(self, index: int, so_far: Hypothesis) -> None:
        writer, request, tokens = self.writer, self.units[index], so_far.tokens
        text = writer.settled_text(request, tokens, self.options.get("stop", ()))
        reasoning = writer.settled_reasoning(request, tokens) if isinstance(writer, Chat) else ""
        self.notify(self._new(index, tokens[-1], so_far.log_probability, text, reasoning))

    def last_token(self, index: int, text: str, reasoning: str | None) -> NewToken:
        """Once the job has finished with this text: the token that brings the rest of it."""
        output, penalty = self.outputs[index], self.units[index].options.length_penalty
        total = output.score * max(len(output.tokens), 1) ** penalty
        return self._new(index, (output.tokens or (0,))[-1], total, text, reasoning or "")

    def _new(self, index: int, token: int, total: float, text: str, reasoning: str) -> NewToken:
        sent = self._progress[index]
        text, reasoning = text[sent.characters :], reasoning[sent.reasoning :]
        logprob, sent.log_probability = total - sent.log_probability, total
        sent.characters += len(text)
        sent.reasoning += len(reasoning)
        return NewToken(index, token, logprob, text, reasoning)

    def tokens_read(self, index: int) -> int:
        return len(self.units[index].source or self.units[index].prompt)
