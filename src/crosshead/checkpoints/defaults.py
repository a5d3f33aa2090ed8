"""Chooses the best of a task's default models that the hub or its cache can give."""

from collections.abc import Sequence

from ..errors import OptionError, logger
from .hub import Unavailable, Unreachable, locate


def first_available(names: Sequence[str], purpose: str = "") -> str:
    """The first of these models that can be had. One line says so if it is not the best.

    Where the user asked for a `purpose`, such as a pair of languages, errors speak of that.
    """
    if len(names) == 1 and not purpose:
        return names[0]
    problems: list[Unavailable] = []
    for name in names:
        try:
            locate(name)
        except Unavailable as problem:
            problems.append(problem)
            continue
        if problems:
            logger.warning("%s is not available, so %s takes its place.", names[0], name)
        return name
    if not purpose:
        raise problems[-1]
    if offline := next((one for one in problems if isinstance(one, Unreachable)), None):
        raise OptionError(
            "No model for {} is in the cache, and the hub cannot be reached. Connect to the "
            "network and unset HF_HUB_OFFLINE, or give a folder as {model}.",
            purpose,
        ) from offline
    raise OptionError(
        "No model for {} could be downloaded: the hub has none of the usual ones, or refuses "
        "them. Name one with {model}.",
        purpose,
    )
