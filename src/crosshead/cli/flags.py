"""Turns declared options into the command's flags."""

import json
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from ..data.reading import read_whole
from ..declarations import TASKS
from ..declarations.training import TrainOptions
from ..errors import CrossheadError, OptionName
from ..options import Function, Option, keyword, options_of, with_parameters

ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\"}


def flag_of(option: Option) -> str:
    """The option's flag, such as --top-k. A switch has two, as in --header/--no-header."""
    name = option.name.replace("_", "-")
    is_switch = option.types[0] is bool and not option.choices
    return option.flag or (f"--{name}/--no-{name}" if is_switch else f"--{name}")


def spell(mention: OptionName) -> str:
    """An option as the command's messages name it."""
    groups = (TrainOptions, *(task.options for task in TASKS.values()))
    known = {name: option for group in groups for name, option in options_of(group).items()}
    on, _, off = flag_of(known.get(mention.name) or Option("", name=mention.name)).partition("/")
    if mention.value is None or isinstance(mention.value, bool):
        return off if mention.value is False and off else on
    values = mention.value if isinstance(mention.value, list) else [mention.value]
    return " ".join(f"{on} {value}" for value in values)


def read_object(given: str) -> Any:
    """A JSON object from a file, or as it is written in the flag."""
    try:
        return json.loads(
            given if given.lstrip().startswith("{") else read_whole(Path(given), None)
        )
    except (RecursionError, ValueError) as error:
        raise CrossheadError(f"{given[:80]} is not valid JSON: {error}.") from error


def read_escapes(given: str) -> str:
    """Shells make a line break hard to type. Any backslash that begins no escape stays."""
    return re.sub(r"\\([ntr\\])", lambda found: ESCAPES[found[1]], given)


def typer_annotation(option: Option) -> Any:
    """Typer only parses the value. The library checks it, as it does for Python's callers."""
    many = Sequence in option.types and not option.separator
    is_plain = option.types[0] in (bool, int, float) and not option.choices
    kind: Any = list[str] if many else option.types[0] if is_plain else str
    metavar = "|".join(map(str, option.choices)).lower() or None
    metavar = "PATH" if {os.PathLike, Mapping} & set(option.types) else metavar
    meaning = f"{option.help} May be repeated." if many else option.help
    parser = read_object if option.types[0] is Mapping else None
    if option.escapes:
        parser, metavar = read_escapes, "TEXT"
        meaning += r" \n is a line break, \t a tab, \r a carriage return and \\ a backslash."
    flag = typer.Option(flag_of(option), help=meaning, metavar=metavar, parser=parser)
    return Annotated[kind | None, flag]


def with_flags(*groups: type, without: Collection[str] = ()) -> Callable[[Function], Function]:
    """Give a command a flag for each option of these TypedDicts. It gets them as `**options`."""
    flags = [
        keyword(name, typer_annotation(option))
        for group in groups
        for name, option in options_of(group).items()
        if name not in without and "command" not in option.absent
    ]
    names = [flag.name for flag in flags]
    if taken := {name for name in names if names.count(name) > 1}:
        raise TypeError(f"every command has the option {min(taken)}, so a task cannot declare it")
    return lambda command: with_parameters(command, flags)
