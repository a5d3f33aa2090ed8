"""A pool of actors that each hold the model. Ray schedules them, and repeats what is lost."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import ray
import ray.data

from ..errors import CrossheadError, OptionError
from ..tasks.group_runner import GroupRunner
from ..tasks.loading import load
from ..tasks.task import Task

Process = Callable[[GroupRunner, Any], Any]  # gives a batch's output


class ActorModel:
    """What every actor loads. It is loaded here first, so that a mistake is found at once.

    That also fixes the commit and the precision, which could otherwise differ between nodes.
    """

    def __init__(self, task: str | None, options: Mapping[str, Any]) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        self.threads = given.get("threads", 1)
        self.on_gpu = str(given.get("device")).startswith("cuda")
        if self.on_gpu or given.get("device", "auto") == "auto":
            given["device"] = "cpu"
        if self.on_gpu and given.get("precision", "auto") == "auto":
            given["precision"] = "bfloat16"
        if isinstance(given.get("glossary"), str | os.PathLike):
            given["glossary"] = os.path.abspath(given["glossary"])
        self.task: Task[Any] = load(task=task, **given)

    def apply(
        self, dataset: Any, process: Process, actors: int | None, spare_cpus: int, **more: Any
    ) -> Any:
        """Map each batch in an actor. The pool begins on all but `spare_cpus`, and can grow.

        It can also shrink to one, which is what makes room for a lost node's actor to start again.
        """
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        sizes = [int(one.get("CPU", 0)) for one in nodes]
        if any(sizes) and self.threads > max(sizes):
            raise OptionError("No node has {} CPUs. Lower {threads}.", self.threads)
        room = min(
            sum(size // self.threads for size in sizes), (sum(sizes) - spare_cpus) // self.threads
        )
        if self.on_gpu:
            room = min(room, int(sum(one.get("GPU", 0) for one in nodes)))
        cpus = self.threads
        if spare_cpus and cpus == sum(sizes):  # or the steps before and after would wait for ever
            cpus -= 1
        first = max(min(room, actors or room), 1)
        return dataset.map_batches(
            Predictor,
            fn_constructor_args=(self.task.__reduce__(), self.on_gpu, process),
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=first, max_size=actors),
            batch_format="pyarrow",
            num_cpus=cpus,
            num_gpus=int(self.on_gpu),
            **more,
        )


class Predictor:
    """An actor. It loads on its first batch, so that an error reaches the caller as it is."""

    def __init__(self, reduced_task: tuple[Any, ...], on_gpu: bool, process: Process) -> None:
        self._reduced_task, self._on_gpu, self._process = reduced_task, on_gpu, process

    def __call__(self, batch: Any) -> Any:
        return self._process(self._runner, batch)

    @cached_property
    def _runner(self) -> GroupRunner:
        loaded_again, (kind, name, runtime, options), state = self._reduced_task
        threads = int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1))
        here = {"threads": threads, "device": "cuda" if self._on_gpu else runtime["device"]}
        try:
            task = loaded_again(kind, name, runtime | here, options)
        except CrossheadError as error:
            raise error.at(f"On the node {ray.util.get_node_ip_address()}") from error
        task.__setstate__(state)
        if task.precision != runtime["precision"]:
            raise OptionError(
                "The node {} lacks the {} kernels. Install them, or say {precision:'float32'}.",
                *(ray.util.get_node_ip_address(), runtime["precision"]),
            )
        return GroupRunner(task, progress=False)
