"""One request and its reply, for any task. `protocol.py` adds what the hub's protocol asks for."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import cache, reduce
from operator import or_
from typing import Any, ClassVar, get_args

from pydantic import Field

from ..declarations.declaration import Declaration
from ..declarations.generation import Pattern, SearchOptions
from ..tasks.task import Task
from . import bodies
from .bodies import narrowed
from .jobs import Planning
from .limits import Limits
from .patterns import BoundedPatterns

NESTED = "The search options may also be given here."
OPTIONS = "The task's options."
OUTPUT = "The text of an earlier result, to show in place of a new one."


class Exchange:
    """Reads a request into the task's `inputs` and `options`. Replies with the result's fields."""

    Body: ClassVar[type[bodies.Body]] = bodies.Body  # the fields that are not the task's options
    Parameters: ClassVar[type[bodies.Strict]] = bodies.Strict
    beside_inputs: ClassVar[tuple[str, ...]] = ()  # options that may be outside `parameters` too
    other_inputs: ClassVar[Any] = None  # a further form that `inputs` may take
    Search: ClassVar[Any] = None  # the base of `generate_parameters`, if the search's may be there
    summary: ClassVar[str] = ""  # where the task's own speaks of its default model
    wraps_one: ClassVar[bool] = False  # the reply to a single input is a list too
    example_input: ClassVar[str] = "Ada Lovelace lived in London."

    def __init__(self, content: bytes, task: Task[Any], limits: Limits, view: bool = False) -> None:
        model, options = self.schema(task.declaration, limits, view)
        self.task, self.limits, self.body = task, limits, model.read(content)
        self.parameters = self.body.parameters
        given = self._inputs()
        self.many = isinstance(given, list) and not (given and isinstance(given[0], bodies.Turn))
        given = given if self.many else [given]
        limits.check_count(given, "inputs")
        self.inputs = list(map(as_input, given))
        nested = getattr(self.parameters, "generate_parameters", None)
        parts = list(filter(None, (self.body, self.parameters, nested)))
        self.stated = {name: vars(part)[name] for part in parts for name in part.model_fields_set}
        fields = vars(self.parameters) | self.stated
        self.options: dict[str, Any] = {}
        for name, option in options.items():
            is_given = option.name in self.stated or "default" in option.http
            if is_given and (value := fields[option.name]) is not None:
                value = option.check(value)  # so that one string is a list, within its limits
                if Pattern in option.types:
                    value = BoundedPatterns(value, f"parameters.{option.name}")
                self.options[name] = value
        self._complete()

    @classmethod
    @cache
    def schema(
        cls, task: Declaration, limits: Limits, view: bool = False
    ) -> tuple[Any, dict[str, Any]]:
        """The model of the task's request body, and the options in it by their names in Python."""
        options, title = bodies.http_options(task.options, limits), task.name.title()
        beside = [options[name] for name in cls.beside_inputs]
        nested = {}
        if cls.Search:
            search = bodies.http_options(SearchOptions, limits).values()
            model = bodies.extended("Search", cls.Search, search)
            nested["generate_parameters"] = model | None, Field(None, description=NESTED)
        within = options.values()
        parameters = bodies.extended(f"{title}Parameters", cls.Parameters, within, **nested)
        forms = bodies.inputs_type(task.inputs)
        forms = forms | cls.other_inputs if cls.other_inputs else forms
        own = {
            "inputs": (forms, Field(description="One input, or a list.")),
            "parameters": (parameters, Field(default_factory=parameters, description=OPTIONS)),
        }
        if view and task.writes_text:
            own["output"] = str | None, Field(None, description=OUTPUT)
        return bodies.extended(f"{title}Body", cls.Body, beside, **own), options

    @classmethod
    def described(cls, task: Task[Any], limits: Limits, view: bool) -> Any:
        """The model of the body, with only what this very model accepts."""
        body, title = cls.schema(task.declaration, limits, view)[0], task.name.title()
        kind, changes = cls._narrowing(task)
        parameters = body.model_fields["parameters"].annotation
        own = {"parameters": narrowed(parameters, f"{kind}{title}Parameters", frozenset(changes))}
        if view:
            forms = get_args(bodies.inputs_type(task.declaration.inputs))[:-1]
            own |= {"inputs": reduce(or_, forms), "stream": None}
        return narrowed(body, f"{kind}{title}{'View' * view}Body", frozenset(own.items()))

    @classmethod
    def reply_type(cls, task: Task[Any]) -> Any:
        """The reply's shape, for the API's description."""
        return task.declaration.result | list[task.declaration.result]  # type: ignore[name-defined]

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

    def planner(self, options: Mapping[str, Any]) -> Planning:
        """The task's, with whatever the protocol's own fields add to it."""
        return self.task.planner(options)

    @classmethod
    def _narrowing(cls, task: Task[Any]) -> tuple[str, Iterable[tuple[str, Any]]]:
        """A name for this kind of model, and the parameters that it lacks or has fewer of."""
        return "", ()

    def _inputs(self) -> Any:
        return self.body.inputs

    def _complete(self) -> None:
        """Check the request further, and set the options that the protocol's own fields imply."""

    def _reply(self, given: Any, result: Any) -> Any:
        return asdict(result)


def as_input(given: Any) -> Any:
    """One of a request's inputs as the library takes it: a text, a pair, or a list of messages."""
    if isinstance(given, list):
        return [vars(turn) for turn in given]
    return given if isinstance(given, str) else tuple(vars(given).values())
