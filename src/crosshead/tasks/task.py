"""What tasks share: inputs become units of work, units run in batches, results come in order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import nn

from ..checkpoints.checkpoint import Checkpoint
from ..errors import CrossheadError, InputError
from ..progress import progress_bar
from ..runtime.settings import Runtime, evaluating
from ..text.tokenizer import Pieces, checked
from .framing import reading_limit
from .notes import Notes, Result
from .plans import Plan, together

# Inputs are sorted by length within a group, which is all that is held in memory.
GROUP_INPUTS = 1024
GROUP_CHARACTERS = 500_000
END_OF_GROUP = object()  # among the inputs, from a caller who holds more for each than its text

ResultType = TypeVar("ResultType", bound=Result)


class Task(ABC, Generic[ResultType]):
    """Call it with one input for one result, or with a list for a list. Threads may share it."""

    name: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ()

    @staticmethod
    def default_model(**options: Any) -> str:
        raise CrossheadError("This task has no default model. Name one.")

    def __init__(
        self, checkpoint: Checkpoint, runtime: Runtime, options: Mapping[str, Any]
    ) -> None:
        self._defaults: Mapping[str, Any] = {}
        self._defaults = self._chosen(options)
        self.tokenizer = checkpoint.tokenizer()
        self._checkpoint = checkpoint
        self._runtime = runtime
        self._limit = reading_limit(checkpoint.config, self.tokenizer)
        with runtime.turn():
            self.model = self._load()
        self._planner(**self._to_check(dict(self._defaults)))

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

    def _to_check(self, defaults: dict[str, Any]) -> dict[str, Any]:
        """The options given at loading, with stand-ins for any that each call may yet bring."""
        return defaults

    def __call__(self, inputs: Any, **options: Any) -> Any:
        if not isinstance(inputs, str | tuple):
            return list(self.iterate(inputs, **options))
        try:
            (result,) = self.iterate([inputs], **options)
        except InputError as error:
            raise CrossheadError(error.problem) from error
        return result

    def iterate(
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
        return self._results(inputs, self._planner(**self._chosen(options)), progress, total)

    def _chosen(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options of a call, over those given at loading. None means not given."""
        if unknown := [name for name in options if name not in self.options]:
            known = f"It has {', '.join(self.options)}." if self.options else "It has none."
            raise CrossheadError(f"{self.name} has no option {unknown[0]}. {known}")
        given = {name: value for name, value in options.items() if value is not None}
        return {**self._defaults, **given}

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
                plans = [numbered(plan(one), index) for index, one in enumerate(group, done)]
                with self._predicting():
                    results = self._carry_out(together(plans), len(group), advance)
                yield from results
                done += len(group)

    def _carry_out(
        self, plan: Plan[list[ResultType]], inputs: float, advance: Callable[[float], object]
    ) -> list[ResultType]:
        outputs: Any = None
        while True:
            try:
                units = plan.send(outputs)
            except StopIteration as finished:
                advance(inputs)
                return finished.value
            outputs = [None] * len(units)
            for index, output in self._run(units):
                outputs[index] = output
                advance(inputs / len(units))
            inputs = 0  # the first round is nearly all of the work

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        resting = nullcontext() if self.precision == "int8" else evaluating(self.model)
        with self._runtime.turn(), torch.inference_mode(), resting:
            yield

    def _split(self, text: str, notes: Notes | None = None) -> Pieces:
        """A text's tokens, and a note of whatever the model cannot see of it."""
        pieces = self.tokenizer.split(checked(text))
        size = self._checkpoint.config.vocab_size
        if max(pieces.ids, default=0) >= size:
            raise CrossheadError(
                f"The tokenizer of {self._checkpoint.name} gives the token {max(pieces.ids)}, but "
                f"the model knows only {size}. Use the tokenizer that it was trained with."
            )
        if notes is not None:
            notes.unknown |= dict.fromkeys(self.tokenizer.unknown_characters(text, pieces))
            if not text.strip():
                notes.warn("The text is empty.")
        return pieces


def numbered(plan: Plan[ResultType], index: int) -> Plan[ResultType]:
    try:
        return (yield from plan)
    except CrossheadError as error:
        raise InputError(index, str(error)) from error


def groups(inputs: Iterable[Any]) -> Iterator[list[Any]]:
    group: list[Any] = []
    characters = 0
    for one in inputs:
        if one is END_OF_GROUP:
            yield group
            group, characters = [], 0
            continue
        group.append(one)
        parts = one if isinstance(one, tuple) else (getattr(one, "text", one),)
        characters += sum(len(part) for part in parts if isinstance(part, str))
        if len(group) == GROUP_INPUTS or characters >= GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group
