"""One request and its reply, for any task. `protocol.py` adds what the hub's protocol asks for."""

from dataclasses import asdict
from functools import cache
from typing import Any, ClassVar

from pydantic import Field

from ..declarations.declaration import Declaration
from ..declarations.generation import Pattern, SearchOptions
from ..tasks.task import Task
from . import bodies
from .limits import REPEATS, Limits, require
from .patterns import BoundedPatterns

NESTED = "The search options may also be given here."


class Exchange:
    """Reads a request into the task's `inputs` and `options`. Replies with the result's fields."""

    Body: ClassVar[type[bodies.Body]] = bodies.Body  # the fields that are not the task's options
    Parameters: ClassVar[type[bodies.Strict]] = bodies.Strict
    beside_inputs: ClassVar[tuple[str, ...]] = ()  # options that are not within `parameters`
    nests_search: ClassVar[bool] = False  # the search's options may be in `generate_parameters`
    wraps_one: ClassVar[bool] = False  # the reply to a single input is a list too
    example_input: ClassVar[str] = "Ada Lovelace lived in London."

    def __init__(self, content: bytes, task: Task[Any], limits: Limits) -> None:
        model, options = self.schema(task.declaration, limits)
        self.task, self.limits, self.body = task, limits, model.read(content)
        self.parameters = self.body.parameters
        given = self.body.inputs
        self.many = isinstance(given, list) and not (given and isinstance(given[0], bodies.Turn))
        given = given if self.many else [given]
        require(given, "inputs", "the list is empty.")
        too_many = f"the limit is {limits.inputs} a request."
        require(len(given) <= limits.inputs, "inputs", too_many, 413)
        self.inputs = list(map(as_input, given))
        nested = self.parameters.generate_parameters if self.nests_search else None
        fields = {**vars(self.body), **vars(self.parameters)}
        fields |= nested.model_dump(exclude_unset=True) if nested else {}
        parts = filter(None, (self.body, self.parameters, nested))
        stated = {name for part in parts for name in part.model_fields_set}
        self.options: dict[str, Any] = {}
        for name, option in options.items():
            is_given = option.name in stated or "default" in option.http
            if is_given and (value := fields[option.name]) is not None:
                value = option.check(value)  # so that one string is a list, within its limits
                if Pattern in option.types:
                    value = BoundedPatterns(value, f"parameters.{option.name}")
                self.options[name] = value
        self._complete()

    @classmethod
    @cache
    def schema(cls, task: Declaration, limits: Limits) -> tuple[Any, dict[str, Any]]:
        """The model of the task's request body, and the options in it by their names in Python."""
        options, title = bodies.http_options(task.options, limits), task.name.title()
        beside = [options[name] for name in cls.beside_inputs]
        nested = {}
        if cls.nests_search:
            search = bodies.http_options(SearchOptions, limits).values()
            model = bodies.extended("Search", bodies.Strict, search)
            nested["generate_parameters"] = model | None, Field(None, description=NESTED)
        within = (option for option in options.values() if option not in beside)
        parameters = bodies.extended(f"{title}Parameters", cls.Parameters, within, **nested)
        inputs = bodies.inputs_type(task.inputs), Field(description="One input, or a list.")
        own = {"inputs": inputs, "parameters": (parameters, parameters())}
        return bodies.extended(f"{title}Body", cls.Body, beside, **own), options

    @classmethod
    def example(cls, task: Task[Any]) -> dict[str, Any]:
        """A minimal request that works, from which "Try it out" at /docs starts."""
        question = {"question": "Where did she live?", "context": cls.example_input}
        body = {"inputs": question if task.declaration.inputs.context else cls.example_input}
        return body | ({"parameters": {"fields": "name,city"}} if "fields" in task.options else {})

    def reply(self, results: list[Any]) -> Any:
        """The reply's JSON."""
        each = [self._reply(*pair) for pair in zip(self.inputs, results, strict=True)]
        return each if self.many or self.wraps_one else each[0]

    def _complete(self) -> None:
        """Check the request further, and set the options that the protocol's own fields imply."""

    def _reply(self, given: Any, result: Any) -> Any:
        return asdict(result)

    def _check_repeats(self, characters: int, field: str, what: str) -> None:
        most = REPEATS * self.limits.body_bytes
        problem = f"the text times {what} is past {most:,} characters."
        require(characters <= most, field, problem, 413)


def as_input(given: Any) -> Any:
    """One of a request's inputs as the library takes it: a text, a pair, or a list of messages."""
    if isinstance(given, list):
        return [vars(turn) for turn in given]
    return given if isinstance(given, str) else tuple(vars(given).values())
