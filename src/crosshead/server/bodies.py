"""Request bodies, built from a task's declaration, and the message for one that is wrong."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator

from ..data.column_names import TaskInputs
from ..options import Option, options_of
from .limits import MAX_OPTION_CHARACTERS, Limits, RequestError

DECISIVE = ("extra_forbidden", "too_long", "too_short")  # faults in a value of the right type
TYPE_NAMES = ("str", "list", "int", "float", "bool")  # by which pydantic tells a union's parts
Side = Literal["right", "left", "Right", "Left"]
Item = TypeVar("Item")
# Or a megabyte of wrong items would make an error for each, in gigabytes.
Many = Annotated[list[Item], Field(fail_fast=True)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls_or_further_unknowns(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = {name: value for name, value in given.items() if value is not None}
        known = {field.alias or name for name, field in cls.model_fields.items()}
        unknown = [name for name in fields if name not in known]
        return {unknown[0]: fields[unknown[0]]} if unknown else fields  # one error is enough

    @classmethod
    def read(cls, content: bytes) -> Self:
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise RequestError(422, explain(error)) from None


def compatible(value: Any) -> Any:
    """A field that the protocol has, and whose accepted values all mean the same here."""
    return Field(value, description="Accepted for compatibility. It changes nothing.")


class HubOptions(Strict):
    """The hub's own service has these. They mean nothing here, and do no harm."""

    use_cache: bool = compatible(True)
    wait_for_model: bool = compatible(True)


class Body(Strict):
    inputs: Any
    options: HubOptions = HubOptions()


def explain(error: ValidationError) -> str:
    # Of the forms that a field may take, the one that got furthest is the one that was meant.
    faults = error.errors(include_input=False)
    fault = max(faults, key=lambda one: (len(one["loc"]), one["type"] in DECISIVE))
    field = ""
    for part in fault["loc"]:
        if isinstance(part, int):
            field += f"[{part}]"
        elif fault["type"] == "extra_forbidden" and part == fault["loc"][-1]:
            return f"{field}.{part[:100]}: this is not supported. /docs lists what is.".lstrip(".")
        elif part.isidentifier() and part.islower() and part not in TYPE_NAMES:
            field += f".{part}"
    return f"{field.lstrip('.') or 'The body'}: {fault['msg']}."


class Pair(Strict):
    """Two texts that are read together, such as a query and a passage."""

    text: str
    text_pair: str


class Question(Strict):
    """A question, and the text in which to find its answer."""

    question: str
    context: str


class Turn(Strict):
    """A message from the system, the user or the assistant."""

    role: str
    content: str


class Similarity(Strict):
    """A text, and those to compare it with. The reply is a cosine for each."""

    source_sentence: str
    sentences: Many[str]


def inputs_type(inputs: TaskInputs) -> Any:
    """One of the task's inputs, or a list of them."""
    one: Any = Question if inputs.context else str | Pair if inputs.pairs else str
    one = one | Many[Turn] if inputs.messages else one
    return one | Many[one]


def http_options(declared: type, limits: Limits) -> dict[str, Option]:
    """The options that requests may set, in their HTTP form, keyed by their Python names."""
    most = {"beams": limits.beams}
    most |= dict.fromkeys(("max_new_tokens", "min_new_tokens"), limits.new_tokens)
    served = {}
    for name, option in options_of(declared).items():
        if option.limits and name in most:
            option = replace(option, limits=(option.limits[0], min(option.limits[1], most[name])))
        if "http" not in option.absent:
            served[name] = replace(option, **option.http)
            if os.PathLike in served[name].types:
                raise TypeError(
                    f"{name} would let a request name a file. Declare it absent from http."
                )
    return served


def field_of(option: Option) -> tuple[Any, Any]:
    """An option as pydantic declares a field."""
    kind, (least, most) = option.types[0], option.limits or (None, None)
    if option.choices:
        kind = Literal[option.choices]
    elif kind in (int, float):
        kind = Annotated[kind, Field(ge=least, le=most)]
    elif kind is Mapping:
        kind = dict[str, Any]
    elif kind is str:
        shortest, longest = option.characters or (0, MAX_OPTION_CHARACTERS)
        kind = Annotated[str, Field(min_length=shortest, max_length=longest)]
    if Sequence in option.types:
        kind |= Annotated[list[kind], Field(min_length=least, max_length=most, fail_fast=True)]  # type: ignore[valid-type]
    mark: Any = {"x-task-option": True}  # for the page, which shows these
    return kind | None, Field(option.default, description=option.meaning, json_schema_extra=mark)


def extended(name: str, base: type[Strict], options: Iterable[Option], /, **fields: Any) -> Any:
    """A model with the base's fields, a field for each option, and any others."""
    fields |= {option.name: field_of(option) for option in options}
    with warnings.catch_warnings():  # pydantic's own `schema` is a deprecated method
        warnings.filterwarnings("ignore", 'Field name "schema"')
        return create_model(name, __base__=base, **fields)


@cache
def narrowed(model: Any, title: str, changed: frozenset[tuple[str, Any]]) -> Any:
    """A model for the API's description. A field that is changed gets that type, or goes."""
    changes = dict(changed)
    fields = {
        name: (changes.get(name, one.annotation), one)
        for name, one in model.model_fields.items()
        if changes.get(name, ...) is not None
    }
    return extended(title, Strict, (), **fields)
