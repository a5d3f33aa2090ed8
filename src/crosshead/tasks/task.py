"""The base of all tasks: inputs become units of work, which run in batches."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar, Generic, ParamSpec, Protocol, Self, TypeVar, cast, overload

import torch
from torch import nn

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.defaults import first_available
from ..declarations.declaration import CallOptions, Declaration, Result
from ..errors import CrossheadError, InputError
from ..nn.heads import Head
from ..options import check_options, documented, options_of
from ..progress import progress_bar
from ..runtime.settings import Runtime, evaluating
from ..text.characters import checked, is_blank
from ..text.tokenizer import Pieces
from .framing import reading_limit
from .inputs import (
    GROUP_CHARACTERS,
    GROUP_INPUTS,
    characters_in,
    column_of,
    plain_input,
    refuse_numbers,
)
from .notes import EMPTY, Notes
from .plans import Plan, together

END_OF_GROUP = object()  # among the inputs, from a caller who holds more for each than its text

ResultType = TypeVar("ResultType", bound=Result)
P = ParamSpec("P")  # a task's options
Input = TypeVar("Input", contravariant=True)
Output = TypeVar("Output", covariant=True)


class Typed(Protocol[P, Input, Output]):
    """Lets a type checker read a task's options, input and result from its `_planner`."""

    def _planner(self, *_: P.args, **options: P.kwargs) -> Callable[[Input], Plan[Output]]: ...


class Task(ABC, Generic[ResultType]):
    """A loaded model that does one job. `crosshead.load` makes it, and threads may share it.

    Call it with one input for one result, or with a list for a list. It has a `name`, a `model`
    (a PyTorch module), a `tokenizer`, and its `precision`, `device` and `threads`.
    """

    declaration: ClassVar[Declaration]
    head: ClassVar[type[Head]]
    name: ClassVar[str]
    options: ClassVar[tuple[str, ...]]
    _is_default = False  # whether `load` chose the model, and not its caller

    def __init_subclass__(cls) -> None:
        if task := vars(cls).get("declaration"):
            cls.name, cls.options = (
                task.name,
                tuple(
                    name for name in options_of(task.options) if name not in options_of(CallOptions)
                ),
            )
            results = (inspect.getdoc(one) or "" for one in (task.result, Result))
            document = documented(task.options, "\n\n".join(results))
            for method in ("__call__", "iterate", *["stream"] * task.streams):
                setattr(cls, method, document(inspect.unwrap(getattr(cls, method))))

    @classmethod
    def default_model(cls, **options: Any) -> str:
        """The model that `load` takes for these options: the best that the hub can give.

        Where there is a choice, the model is downloaded to find that out.
        """
        given = check_options(cls.name, cls.declaration.options, options)
        return first_available(*cls.declaration.defaults(given))

    @classmethod
    def class_for(cls, checkpoint: Checkpoint) -> "type[Task[Any]]":
        """The class that does this task with this checkpoint."""
        return cls

    @classmethod
    def also_suits(cls, checkpoint: Checkpoint) -> bool:
        """Whether the server should offer this task on a checkpoint that is meant for another."""
        return False

    def __init__(
        self, checkpoint: Checkpoint, runtime: Runtime, options: Mapping[str, Any]
    ) -> None:
        declared = options_of(self.declaration.options).values()
        self.defaults = {one.name: one.default for one in declared if one.default is not None}
        self.defaults = self.resolve(options)
        self.checkpoint, self.runtime = checkpoint, runtime
        self.tokenizer = checkpoint.tokenizer()
        self.max_tokens = reading_limit(checkpoint.config, self.tokenizer)
        with runtime.lock():
            self.model = self._load()
        self._edits = edits_of(self.model)
        self._planner(**self._to_check(dict(self.defaults)))

    @property
    def precision(self) -> str:
        """What the model runs in: "int8", "int4", "float32" or "bfloat16"."""
        return self.runtime.precision

    @property
    def device(self) -> torch.device:
        """Where the model runs."""
        return self.runtime.device

    @property
    def threads(self) -> int:
        """How many threads it runs on."""
        return self.runtime.threads

    def __repr__(self) -> str:
        return f"<{self.name} with {self.checkpoint.name} in {self.precision} on {self.device}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a deep copy says how to load the task again, and any changed weights."""
        changed = not self.runtime.quantised and edits_of(self.model) != self._edits
        kept: dict[str, Any] = {"name": self.checkpoint.name, "is_default": self._is_default}
        kept["weights"] = self.model.state_dict() if changed else None
        given = self.checkpoint.pinned_name, self.runtime.arguments, self.defaults
        return loaded_again, (type(self), *given), kept

    def __setstate__(self, kept: Mapping[str, Any]) -> None:
        self.checkpoint.name, self._is_default = kept["name"], kept["is_default"]
        if kept["weights"]:
            self.model.load_state_dict(kept["weights"])

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    @overload
    def __call__(
        self: Typed[P, Input, Output], inputs: list[Input], *_: P.args, **options: P.kwargs
    ) -> list[Output]: ...
    @overload
    def __call__(
        self: Typed[P, Input, Output], inputs: Input, *_: P.args, **options: P.kwargs
    ) -> Output: ...
    @overload
    def __call__(
        self: Typed[P, Input, Output], inputs: Iterable[Input], *_: P.args, **options: P.kwargs
    ) -> list[Output]: ...
    def __call__(self: Any, inputs: Any, **options: Any) -> Any:  # type: ignore[misc]
        """Give the result for one input, or a list of results for a list of inputs."""
        if not self._is_one(inputs):
            return list(self.iterate(inputs, **options))
        try:
            (result,) = self.iterate([inputs], **options)
        except InputError as error:
            raise error.problem from None
        return result

    def iterate(
        self: Typed[P, Input, Output], inputs: Iterable[Input], *_: P.args, **options: P.kwargs
    ) -> Iterator[Output]:
        """Yield the result for each input in order, reading `inputs` a part at a time."""
        if _:
            raise TypeError("options are given by keyword")
        inputs = column_of(inputs)
        if not isinstance(inputs, Iterable) or isinstance(inputs, str | bytes | dict | set):
            raise CrossheadError(f"Give a text or a list of texts, not {type(inputs).__name__}.")
        refuse_numbers(inputs)
        chosen = cast(Task[Any], self).resolve(options)
        task: Any = cast(Task[Any], self)._for_call(chosen)
        total = len(inputs) if isinstance(inputs, Sized) else chosen.get("total")
        return task._results(inputs, task._planner(**chosen), chosen.get("progress"), total)

    def resolve(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """A call's options, checked, over those given to `load` and the declared defaults."""
        return self.defaults | check_options(self.name, self.declaration.options, options)

    def planner(self, options: Mapping[str, Any]) -> Callable[[Any], Plan[ResultType]]:
        """A function that makes each input's plan, for a caller that batches the units itself."""
        return self._planner(**self.resolve(options))

    @abstractmethod
    def run(self, units: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Run plans' units through the model. Yields each one's index and output, in any order."""

    @abstractmethod
    def _planner(self, *_: Any, **options: Any) -> Callable[[Any], Plan[ResultType]]:
        """Do what all inputs of a call share, and return the function that plans each."""

    def _for_call(self, options: Mapping[str, Any]) -> "Task[ResultType]":
        """The task that serves a call with these options."""
        return self

    def _is_one(self, inputs: object) -> bool:
        return isinstance(inputs, str | tuple)

    def _missing(self, plan: Callable[[Any], Plan[ResultType]]) -> Plan[ResultType]:
        """The plan for an input that is None: by default, that of a blank text."""
        return plan(("", "") if self.declaration.inputs.context else "")

    def _load(self) -> nn.Module:
        return self.checkpoint.model(self.head, self.runtime.convert)

    def _to_check(self, defaults: dict[str, Any]) -> dict[str, Any]:
        """The options given at loading, with stand-ins for any that each call may yet bring."""
        return defaults

    def _results(
        self,
        inputs: Iterable[Any],
        plan: Callable[[Any], Plan[ResultType]],
        progress: bool | None,
        total: int | None,
    ) -> Iterator[ResultType]:
        with progress_bar(self.name, total, progress) as advance:
            done = 0
            for group in groups(map(plain_input, inputs)):
                each = (self._missing(plan) if one is None else plan(one) for one in group)
                plans = [numbered(one, index) for index, one in enumerate(each, done)]
                with self.predicting():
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
            for index, output in self.run(units):
                outputs[index] = output
                advance(inputs / len(units))
            inputs = 0  # the first round is nearly all of the work

    @contextmanager
    def predicting(self) -> Iterator[None]:
        """Hold the model for this thread, in eval mode and without gradients."""
        resting = nullcontext() if self.runtime.quantised else evaluating(self.model)
        with self.runtime.lock(), torch.inference_mode(), resting:
            yield

    def tokenize(self, text: str, notes: Notes | None = None) -> Pieces:
        """A text's tokens, and a note of whatever the model cannot see of it."""
        pieces = self.tokenizer.split(checked(text))
        self._known(pieces.ids)
        if notes is not None:
            notes.unknown |= dict.fromkeys(self.tokenizer.unknown_characters(text, pieces))
            if is_blank(text):
                notes.warn(EMPTY)
        return pieces

    def _known(self, ids: list[int]) -> list[int]:
        """The same tokens, once it is certain that the model has them all."""
        if max(ids, default=0) >= (size := self.checkpoint.config.vocab_size):
            raise CrossheadError(
                f"The tokenizer of {self.checkpoint.name} gives the token {max(ids)}, but the "
                f"model knows only {size}. Use the tokenizer that it was trained with."
            )
        return ids


def loaded_again(
    kind: type[Task[Any]], model: str, runtime: Mapping[str, Any], options: Mapping[str, Any]
) -> Task[Any]:
    return kind(Checkpoint(model), Runtime(**runtime), options)


def edits_of(model: nn.Module) -> list[tuple[int, int]]:
    """Differs once a weight has been replaced, or changed in place."""
    weights = model.parameters()
    return [(one.data_ptr(), 0 if one.is_inference() else one._version) for one in weights]


def numbered(plan: Plan[ResultType], index: int) -> Plan[ResultType]:
    try:
        return (yield from plan)
    except CrossheadError as error:
        raise InputError(index, error) from error


def groups(inputs: Iterable[Any]) -> Iterator[list[Any]]:
    group: list[Any] = []
    characters = 0
    for one in inputs:
        if one is END_OF_GROUP:
            yield group
            group, characters = [], 0
            continue
        group.append(one)
        characters += characters_in(one)
        if len(group) == GROUP_INPUTS or characters >= GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group
