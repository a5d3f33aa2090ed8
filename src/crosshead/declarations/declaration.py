"""The form of a task's declaration, and what every task's options and results include."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypedDict

from ..data.column_names import TaskInputs
from ..errors import CrossheadError
from ..options import Option

if TYPE_CHECKING:
    from ..tasks.task import Task

Fields = Mapping[str, Any]  # a result, as a dictionary
ONE_TEXT = TaskInputs()
PYTHON_ONLY: Any = {"command": "It shows a bar by itself.", "http": "A server has no terminal."}


class CallOptions(TypedDict, total=False):
    progress: Annotated[
        bool | None,
        Option("Show a progress bar. By default, for long work on a terminal.", absent=PYTHON_ONLY),
    ]
    total: Annotated[
        float | None, Option("How many inputs an iterator has, for that bar.", absent=PYTHON_ONLY)
    ]


@dataclass(frozen=True, kw_only=True)
class Result:
    """What every result has besides its answer.

    truncated: Whether any of the input went unread.
    warnings: What to know before trusting the result, such as characters that the model lacks.
    """

    truncated: bool = False
    warnings: list[str] = field(default_factory=list)


class Defaults(NamedTuple):
    """Default models, best first. The next serves where the hub cannot give one."""

    names: Sequence[str]
    purpose: str = ""  # what the user asked for, if errors should name that and not a model


@dataclass(frozen=True, kw_only=True, eq=False)
class Declaration:
    """One task, as every front end sees it."""

    name: str
    summary: str
    implementation: str  # "module:Class", imported when a model is loaded
    options: type = CallOptions  # a TypedDict
    inputs: TaskInputs = ONE_TEXT
    result: type[Result]
    plain: Callable[[Fields], str]  # a result as the command prints it
    # From a result and the options, the columns that a table gains, if not the result's fields.
    columns: Callable[[Fields, Mapping[str, Any]], Fields] | None = None
    # Given the first result, its fields that a spreadsheet is better without.
    hidden_columns: Callable[[Fields], Collection[str]] = lambda fields: ()
    check: Callable[[Mapping[str, Any]], object] = lambda options: None  # before a model is loaded
    streams: bool = False  # whether the class has `stream`
    # A name; several, best first; or a function of the options.
    default_model: str | tuple[str, ...] | Callable[[Fields], str | Defaults] | None = None
    hub_name: str | None = None  # in the Hugging Face protocol, whose replies the server then gives

    def defaults(self, options: Mapping[str, Any]) -> Defaults:
        """The models to try, for these options."""
        if self.default_model is None:
            raise CrossheadError(f"{self.name} has no default model. Name one.")
        found = self.default_model(options) if callable(self.default_model) else self.default_model
        if isinstance(found, Defaults):
            return found
        return Defaults([found] if isinstance(found, str) else found)

    @property
    def writes_text(self) -> bool:
        """Whether a result is generated text."""
        return "text" in self.result.__dataclass_fields__

    @property
    def task_class(self) -> "type[Task[Any]]":
        """The implementation. Importing it imports PyTorch."""
        return resolve_name(self.implementation)


def fields_of(result: Any) -> dict[str, Any]:
    """A result as a dict, the task's own fields first. Vectors skip `asdict`, which is slow."""
    fields = dict(vars(result)) if hasattr(result, "vector") else asdict(result)
    shared = {name: fields.pop(name) for name in ("truncated", "warnings")}
    return fields | shared


def one_line(text: str) -> str:
    return " ".join(text.split())
