"""The error that bad input raises, the log, and messages that hold option names as data."""

import logging
from ast import literal_eval
from collections.abc import Callable, Collection, Iterable
from string import Formatter
from typing import Any, NamedTuple

logger = logging.getLogger("crosshead")


class OptionName(NamedTuple):
    """An option that a message mentions, perhaps with a value to give it."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class Message:
    """Text that mentions options. Python, the command and HTTP each spell those their own way.

    In the template, `{}` takes the next value, `{target}` is an option, and `{freeze:False}` is an
    option with its value. Users' text goes in as a value, and never into the template.
    """

    def __init__(self, template: str, *values: Any) -> None:
        self.parts: list[str | OptionName] = []
        remaining = iter(values)
        for text, name, spec, conversion in Formatter().parse(template):
            self.parts.append(text)
            if name:
                self.parts.append(OptionName(name, literal_eval(spec) if spec else None))
            elif name is not None:
                value = next(remaining)
                value = value.message if isinstance(value, CrossheadError) else value
                if isinstance(value, Message | OptionName):
                    self.parts += value.parts if isinstance(value, Message) else [value]
                else:
                    self.parts.append(format(repr(value) if conversion else value, spec or ""))

    def spelled(self, spell: Callable[[OptionName], str]) -> str:
        """The text, with each option as `spell` writes it."""
        return "".join(part if isinstance(part, str) else spell(part) for part in self.parts)

    def __str__(self) -> str:
        subject = next(filter(None, self.parts), None)  # needs no = to show that it is a keyword
        return self.spelled(
            lambda one: one.name if one is subject and one.value is None else str(one)
        )


class CrossheadError(Exception):
    """Something that the caller can put right. The message gives the cause and the cure.

    `options` lists the options that the message mentions, by their names in Python.
    """

    def __init__(self, message: object = "", *details: object) -> None:
        self.message = Message("{}", message)
        self.options = [part.name for part in self.message.parts if isinstance(part, OptionName)]
        super().__init__(str(self.message), *details)

    def at(self, place: object) -> "CrossheadError":
        """The same error, after the file, line or model where it arose."""
        return CrossheadError(Message("{}: {}", place, self))


class EmptyFileError(CrossheadError):
    """A file has nothing to read, which is no fault in one part among others."""


class OptionError(CrossheadError):
    """An error that mentions options. It takes the arguments of `Message`."""

    def __init__(self, template: str, *values: Any) -> None:
        super().__init__(Message(template, *values))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ("{}", self.message)


class InputError(CrossheadError):
    """One of many inputs is at fault. Whoever read them from a file can name its line."""

    def __init__(self, index: int, problem: CrossheadError) -> None:
        super().__init__(problem.at(f"Input {index + 1}"))
        self.index, self.problem = index, problem

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.index, self.problem)


def listing(options: Collection[str]) -> Message:
    """These options, with commas between them."""
    return Message(", ".join(["{}"] * len(options)) or "none", *map(OptionName, options))


def some_of(names: Iterable[object], shown: int = 5) -> str:
    """A list short enough for a message."""
    listed = [str(name) for name in names]
    more = f" and {len(listed) - shown} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + more
