"""The rules that a run's settings must obey together, and the forms in which they are stored."""

import os
from collections.abc import Collection, Mapping
from typing import Any

from ...declarations.training import Settings
from ...errors import OptionError, OptionName
from ...options import options_of, take_options

FILES = [name for name, option in options_of(Settings).items() if os.PathLike in option.types]
EXCLUSIVE = [("model", "scratch"), ("model", "vocabulary"), ("steps", "epochs")]
EXCLUSIVE += [("valid", "valid_fraction"), ("lora", "scratch")]
# A resumed run may change these. Its data may move, too: the content is what is compared.
MAY_CHANGE = {"learning_rate", "clip", "save_every", "wanted_precision", *FILES} - {"model"}


def settings_of(given: Mapping[str, Any]) -> Settings:
    """Complete the settings that were given with the defaults of the others."""
    return take_options(Settings, dict(given))


def check_together(task: str, given: Mapping[str, Any], own: Mapping[str, Collection[str]]) -> None:
    """Refuse settings that contradict each other or the task. `own` has each task's own ones."""
    for name in given:
        if (tasks := [one for one in own if name in own[one]]) and task not in tasks:
            raise OptionError("{} is for {}. Leave it out.", OptionName(name), ", ".join(tasks))
    for pair in EXCLUSIVE:
        if all(name in given for name in pair):
            raise OptionError("Give {} or {}, not both.", *map(OptionName, pair))
    for pair in (("vocabulary", "scratch"), ("valid_target_file", "valid"), ("lora_rank", "lora")):
        if pair[0] in given and pair[1] not in given:
            raise OptionError("{} goes with {}. Give both.", *map(OptionName, pair))
    if "valid" in given and "target_file" in given and "valid_target_file" not in given:
        raise OptionError("{valid} needs its right outputs too. Give {valid_target_file}.")
    if given.get("freeze") and "scratch" in given:
        raise OptionError("{scratch} has no trained body to freeze. Leave out {freeze}.")
    if given.get("freeze") and given.get("lora"):
        raise OptionError("{lora} changes the body, which {freeze} forbids. Give one of them.")


def for_storing(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with full paths, so that a run can go on from another directory."""
    files = (name for name in FILES if name in given and os.path.exists(given[name]))
    return {**given, **{name: os.path.abspath(given[name]) for name in files}}


def for_showing(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings without the paths, since a model's folder may be shared."""
    return {name: one for name, one in given.items() if one is not None and name not in FILES}


def resumed(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a resumed run. Refuses a change that would make it another run."""
    before: Mapping[str, Any] = settings_of(stored)
    for name, value in for_storing(given).items():
        if name not in MAY_CHANGE and value != before[name]:
            raise OptionError(
                "The run began {} {}, and goes on only as it began. Leave that setting out, or "
                "start afresh with {overwrite:True}.",
                *("without" if before[name] is None else "with", OptionName(name, before[name])),
            )
    return {**stored, **given}
