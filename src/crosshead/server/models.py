"""The models that were named at the start, each loaded once for all the tasks that it can do."""

import os
import re
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from ..checkpoints.checkpoint import Checkpoint, HeadType
from ..checkpoints.filling import Convert
from ..declarations.classify import ZERO_SHOT_NAMES
from ..errors import CrossheadError, logger
from ..nn.stacks import Body
from ..runtime.settings import Runtime
from ..tasks.classify import Classifier
from ..tasks.generate import Generator
from ..tasks.loading import tasks_of
from ..tasks.task import Task

ALIAS = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


@dataclass(frozen=True)
class ServedModel:
    alias: str
    tasks: dict[str, Task[Any]]  # the one that it is meant for first
    zero_shot: bool

    @property
    def first(self) -> Task[Any]:
        return next(iter(self.tasks.values()))

    @property
    def listed(self) -> list[str]:
        """The tasks that it was trained for. Any other keeps its route, for the programs using it.

        An encoder-decoder that declares its jobs writes nonsense after any other prompt, unless
        it was taught to follow instructions, as FLAN-T5 was.
        """
        checkpoint = self.first.checkpoint
        is_instructed = checkpoint.family.task_prefixes and checkpoint.config.gated
        is_narrow = self.first.name in ("translate", "summarize") and not is_instructed
        hidden = Generator.name if is_narrow and checkpoint.task_parameters else None
        return [name for name in self.tasks if name != hidden]

    def description(self, prefix: str) -> dict[str, Any]:
        """The model's entry in the reply to GET /models."""
        urls = {name: f"{prefix}/models/{self.alias}/{name}" for name in self.listed}
        urls |= {ZERO_SHOT_NAMES[0]: urls["classify"]} if self.zero_shot else {}
        return {"alias": self.alias, "precision": self.first.precision, "tasks": urls}


def able_to(models: Sequence[ServedModel], task: str) -> list[ServedModel]:
    """The models that were trained for a task, with those that are meant for it first."""
    able = (model for model in models if task in model.listed)
    return sorted(able, key=lambda model: model.first.name != task)


class SharedCheckpoint(Checkpoint):
    """A checkpoint that gives all its tasks the same weights."""

    _built: Any = None

    def model(self, head: type[HeadType], convert: Convert | None = None) -> HeadType:
        if not isinstance(self._built, head):
            self._built = super().model(head, convert)
        return self._built

    def body(self, convert: Convert | None = None) -> Body:
        return super().body(convert) if self._built is None else self._built.body


def parse_aliases(given: Sequence[str]) -> dict[str, str]:
    models: dict[str, str] = {}
    for one in given:
        alias, equals, name = one.partition("=")
        if not equals or os.path.dirname(alias):  # a folder may have that sign in its name
            name = one
            alias = re.sub(r"[^\w.-]+", "-", PurePath(one.partition("@")[0]).name, flags=re.ASCII)
        if not ALIAS.fullmatch(alias) or alias in models:
            raise CrossheadError(
                f"{one} needs an alias of its own, of letters, digits, dots and dashes, as in "
                f"--model mine={name}."
            )
        models[alias] = name
    return models


def load_all(names: Mapping[str, str], runtime: Runtime) -> list[ServedModel]:
    """Load the models on a thread that then ends. One that stayed would keep its OpenMP team, and
    with more threads than cores OpenMP lets the scheduler's team fall asleep between kernels."""
    loaded: Future[list[ServedModel]] = Future()
    runtime.hold_threads()  # HTTP's own short bursts would pass for another program

    def load() -> None:
        try:
            loaded.set_result([load_served(alias, name, runtime) for alias, name in names.items()])
        except Exception as error:
            loaded.set_exception(error)

    threading.Thread(target=load, daemon=True).start()  # so that Ctrl-C need not wait for it
    while not wait([loaded], timeout=0.2).done:  # on Windows, Ctrl-C is seen only between waits
        pass
    return loaded.result()


def load_served(alias: str, name: str, runtime: Runtime) -> ServedModel:
    checkpoint = SharedCheckpoint(name)
    if os.path.isdir(os.path.expanduser(name)):  # errors and views give the name to clients
        checkpoint.name = alias
    tasks: dict[str, Task[Any]] = {}
    for task in tasks_of(checkpoint):
        try:
            tasks[task.name] = task(checkpoint, runtime, {})
        except CrossheadError as error:
            if not tasks:  # the task that the model is meant for
                raise (error if checkpoint.name == name else error.at(name)) from None
            logger.warning("%s is served without %s: %s", alias, task.name, error)
    classifier = tasks.get(Classifier.name)
    zero_shot = isinstance(classifier, Classifier) and classifier.takes_labels
    return ServedModel(alias, tasks, zero_shot)
