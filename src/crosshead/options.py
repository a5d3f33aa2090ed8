"""Options, each declared once as a key of a TypedDict: `name: Annotated[type, Option(...)]`.

Type checkers read the TypedDict. Checks, docstrings, flags and HTTP parameters read the `Option`.
"""

import inspect
import math
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache, cached_property, wraps
from numbers import Integral, Real
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

from .errors import OptionError, OptionName, listing

Function = TypeVar("Function", bound=Callable[..., Any])
File = str | os.PathLike[str]
Strings = str | Sequence[str]  # one string stands for a list of one

KIND_NAMES = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    Mapping: "a dictionary",
}


@dataclass(frozen=True)
class Option:
    """What an option means and accepts. A value of None always means "not given"."""

    meaning: str
    default: Any = None  # None leaves the choice to the model or the run
    _: KW_ONLY
    limits: tuple[Any, Any] | None = None  # of a number, or of a list's length
    characters: tuple[int, int] | None = None  # of each string
    choices: tuple[Any, ...] = ()
    separator: str | None = None  # at which one string divides into a list
    escapes: bool = False  # whether the command reads \n, \t, \r and \\ in it
    flag: str | None = None  # if it is not the name with hyphens
    http: Mapping[str, Any] = field(default_factory=dict)  # those of these fields that differ there
    absent: Mapping[Literal["command", "http"], str] = field(default_factory=dict)  # and why
    name: str = ""  # `options_of` fills this in, and the next
    annotation: Any = int | None

    @cached_property
    def types(self) -> tuple[Any, ...]:
        """The classes that a value may have. The first is the option's kind."""
        union = get_args(self.annotation)
        return tuple(get_origin(one) or one for one in union if one is not NoneType)

    @property
    def help(self) -> str:
        """The meaning, with the default and the limits."""
        facts = [] if self.default is None else [f"default {self.default!r}"]
        if self.limits and self.types[0] in (int, float) and self.limits[1] < 10**6:
            facts.append("from {:g} to {:,g}".format(*self.limits))
        return f"{self.meaning} ({'; '.join(facts)})" if facts else self.meaning

    def check(self, value: Any) -> Any:
        """The value in its plain form: a path as a string, and one of several as a list."""
        if self.choices:
            spelled = {str(choice).lower(): choice for choice in self.choices}
            spelling = str(bool(value) if is_switch(value) else value)
            if (choice := spelled.get(spelling.lower().replace("-", "_"))) is None:
                raise self._wrong(f"one of {', '.join(map(str, self.choices))}", value)
            return choice
        if Sequence not in self.types:
            return self._check_one(value)
        value = value.split(self.separator) if self.separator and isinstance(value, str) else value
        is_one = isinstance(value, str | bytes) or not isinstance(value, Iterable)
        listed = [value] if is_one else list(value)
        items = [self._check_one(one) for one in listed]
        if self.separator:
            items = list(dict.fromkeys(filter(None, map(str.strip, items))))
        if self.limits and not self.limits[0] <= len(items) <= self.limits[1]:
            raise self._wrong("a list of {:,} to {:,} items".format(*self.limits), len(items))
        return items

    def _check_one(self, value: Any) -> Any:
        kind = self.types[0]
        if kind is bool and is_switch(value):
            return bool(value)
        if kind is str and int in self.types and isinstance(value, Integral):
            return str(value)
        if kind in (int, float):
            least, most = self.limits or (-math.inf, math.inf)
            is_number = isinstance(value, Integral if kind is int else Real)
            if isinstance(value, bool) or not is_number or not least <= value <= most:
                raise self._wrong(f"{KIND_NAMES[kind]} from {least:,} to {most:,}", value)
            return kind(value)
        if not isinstance(value, tuple(one for one in self.types if one is not Sequence)):
            raise self._wrong(KIND_NAMES.get(kind, "a string"), value)
        if self.characters and not self.characters[0] <= len(str(value)) <= self.characters[1]:
            raise self._wrong("text of {:,} to {:,} characters".format(*self.characters), value)
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    def _wrong(self, wanted: str, value: object) -> OptionError:
        name = OptionName(self.name) if self.name.isidentifier() else self.name
        return OptionError("{} is {}, not {!r:.80}.", name, wanted, value)


@cache
def options_of(declared: type) -> dict[str, Option]:
    """The options that a TypedDict declares, by name."""
    options = {}
    for name, hint in declared.__annotations__.items():
        annotation, option = get_args(hint)
        option = options[name] = replace(option, name=name, annotation=annotation | None)
        if not option.choices and option.types[0] not in (*KIND_NAMES, str):
            raise TypeError(
                f"{name} must have choices, or be first a bool, int, float, str or Mapping"
            )
    return options


def is_switch(value: Any) -> bool:
    """True or False, or 1 or 0 in any numeric type."""
    return str(value) in ("True", "False", "1", "0", "1.0", "0.0") and not isinstance(value, str)


def check_options(owner: str, declared: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, each checked. `owner` names the function or task."""
    known = options_of(declared)
    if unknown := [name for name in given if name not in known]:
        names = OptionName(unknown[0]), listing([one for one in known if not known[one].absent])
        raise OptionError("{} has no option {}. It has {}.", owner, *names)
    return {name: known[name].check(value) for name, value in given.items() if value is not None}


def take_options(declared: type, given: dict[str, Any]) -> Any:
    """Move one TypedDict's options out of `given`, checked and with the defaults of the others."""
    options = options_of(declared)
    own = check_options("", declared, {name: given.pop(name, None) for name in options})
    return {name: option.default for name, option in options.items()} | own


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """Check a number that no TypedDict declares."""
    return Option("", limits=(least, most), name=name).check(value)


def with_parameters(function: Function, parameters: Sequence[inspect.Parameter]) -> Function:
    """A copy of the function whose signature has these parameters in place of its `**options`."""

    @wraps(function)
    def copy(*arguments: Any, **named: Any) -> Any:
        return function(*arguments, **named)

    signature = inspect.signature(function)
    variable = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    listed = [one for one in signature.parameters.values() if one.kind not in variable]
    listed += parameters
    copy.__signature__ = signature.replace(parameters=listed)  # type: ignore[attr-defined]
    copy.__annotations__ = {one.name: one.annotation for one in listed}
    return copy  # type: ignore[return-value]


def keyword(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    """A keyword-only parameter."""
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def documented(
    declared: type, ending: str = "", more: bool = False
) -> Callable[[Function], Function]:
    """Show these options in a function's signature and docstring, for `help()` and notebooks.

    `ending` closes the docstring. `more` says that the function takes other options too.
    """

    def decorate(function: Function) -> Function:
        options = sorted(options_of(declared).values(), key=lambda one: bool(one.absent))
        parameters = [keyword(one.name, one.annotation, one.default) for one in options]
        parameters += [inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD)] * more
        copy = with_parameters(function, parameters)
        indents: Any = {"initial_indent": " " * 4, "subsequent_indent": " " * 8}
        lines = "\n".join(
            textwrap.fill(f"{one.name}: {one.help}", 88, **indents) for one in options
        )
        copy.__doc__ = f"{inspect.getdoc(function)}\n\nOptions:\n{lines}\n\n{ending}".strip()
        return copy

    return decorate
