"""What tasks share: inputs become units of work, units run in batches, results come in order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import nn

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError, InputError
from ..progress import progress_bar
from ..runtime.settings import Runtime

# Inputs are sorted by length within a group, which is all that is held in memory.
GROUP_INPUTS = 1024
GROUP_CHARACTERS = 500_000
LONGEST_UNLIMITED = 512  # tokens read at once by a model whose positions have no limit


@dataclass(frozen=True, kw_only=True)
class Result:
    truncated: bool = False  # some of the input went unread
    warnings: tuple[str, ...] = ()


ResultType = TypeVar("ResultType", bound=Result)

# One input's way to its result: it prepares units of work and yields them, is sent their outputs,
# and finishes. It may yield again, when what to do next depends on those outputs.
Plan = Generator[Sequence[Any], list[Any], ResultType]


class Task(ABC, Generic[ResultType]):
    """Call it with one input for one result, or with a list for a list. Threads may share it."""

    name: ClassVar[str]
    default_model: ClassVar[str]

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self.tokenizer = checkpoint.tokenizer()
        self._checkpoint = checkpoint
        self._runtime = runtime
        config = checkpoint.config
        stated = self.tokenizer.settings.get("model_max_length")
        most = LONGEST_UNLIMITED if config.positions == "relative" else config.max_positions
        self._limit = min(most, stated) if isinstance(stated, int) and stated > 8 else most
        with runtime.turn():
            self.model = self._load()

    @property
    def precision(self) -> str:
        return self._runtime.precision

    @property
    def device(self) -> torch.device:
        return self._runtime.device

    @property
    def threads(self) -> int:
        return self._runtime.threads

    def __repr__(self) -> str:
        return f"<{self.name} with {self._checkpoint.name} in {self.precision} on {self.device}>"

    @abstractmethod
    def _load(self) -> nn.Module: ...

    @abstractmethod
    def _planner(self, **options: Any) -> Callable[[Any], Plan[ResultType]]:
        """Check a call's options, and return what makes the plan for each of its inputs."""

    @abstractmethod
    def _run(self, units: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Each unit's index and output, in any order."""

    def __call__(self, inputs: Any, **options: Any) -> Any:
        if isinstance(inputs, str | tuple):
            return next(self.stream([inputs], **options))
        return list(self.stream(inputs, **options))

    def stream(
        self,
        inputs: Iterable[Any],
        *,
        progress: bool | None = None,
        total: int | None = None,
        **options: Any,
    ) -> Iterator[ResultType]:
        """Results in order, reading `inputs` a part at a time.

        Long work shows a progress bar on a terminal; `progress` forces it on or off.
        """
        if not isinstance(inputs, Iterable) or isinstance(inputs, str | bytes | dict | set):
            raise CrossheadError(f"Give a text or a list of texts, not {type(inputs).__name__}.")
        total = len(inputs) if isinstance(inputs, Sized) else total
        return self._results(inputs, self._planner(**options), progress, total)

    def _results(
        self,
        inputs: Iterable[Any],
        plan: Callable[[Any], Plan[ResultType]],
        progress: bool | None,
        total: int | None,
    ) -> Iterator[ResultType]:
        with progress_bar(self.name, total, progress) as advance:
            done = 0
            for group in groups(inputs):
                with self._predicting():
                    results = self._carry_out([plan(one) for one in group], done, advance)
                yield from results
                done += len(group)

    def _carry_out(
        self, plans: list[Plan[ResultType]], first: int, advance: Callable[[float], object]
    ) -> list[ResultType]:
        results: dict[int, ResultType] = {}
        replies: dict[int, Any] = dict.fromkeys(range(len(plans)))
        unreported = [1.0] * len(plans)
        while replies:
            asked: dict[int, Sequence[Any]] = {}
            for index, reply in replies.items():
                try:
                    asked[index] = plans[index].send(reply)
                except StopIteration as finished:
                    results[index] = finished.value
                    advance(unreported[index])
                except CrossheadError as error:
                    raise InputError(first + index, str(error)) from error
            places = [(index, at) for index, units in asked.items() for at in range(len(units))]
            replies = {index: [None] * len(units) for index, units in asked.items()}
            shares = {index: unreported[index] / len(asked[index]) for index, _ in places}
            for unit, output in self._run([asked[index][at] for index, at in places]):
                index, at = places[unit]
                replies[index][at] = output
                unreported[index] -= shares[index]
                advance(shares[index])
        return [results[index] for index in range(len(plans))]

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        with self._runtime.turn(), torch.inference_mode():
            # Someone may be fine-tuning it between predictions.
            training = self.model.training and self.precision != "int8"
            try:
                if training:
                    self.model.eval()
                yield
            finally:
                if training:
                    self.model.train()

    def _check_ids(self, ids: Sequence[int]) -> None:
        size = self._checkpoint.config.vocab_size
        if max(ids, default=0) >= size:
            raise CrossheadError(
                f"The tokenizer of {self._checkpoint.name} gives the token {max(ids)}, but the "
                f"model knows only {size}. Use the tokenizer that it was trained with."
            )

    def _unread(self, truncated: bool) -> tuple[str, ...]:
        message = f"Only the first {self._limit} tokens were read. Divide the text to use it all."
        return (message,) if truncated else ()


def groups(inputs: Iterable[Any]) -> Iterator[list[Any]]:
    group: list[Any] = []
    characters = 0
    for one in inputs:
        group.append(one)
        parts = one if isinstance(one, tuple) else (one,)
        characters += sum(len(part) for part in parts if isinstance(part, str))
        if len(group) == GROUP_INPUTS or characters >= GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group
