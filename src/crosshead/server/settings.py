"""How a server is set up, apart from its models and its address. No PyTorch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..errors import CrossheadError
from .limits import Limits

ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[^/\s*]+")
PREFIX = re.compile(r"(/[\w.~-]+)*", re.ASCII)


@dataclass(frozen=True)
class Settings:
    limits: Limits = field(default_factory=Limits)
    api_key: str | None = None
    access_log: bool = False
    origins: Sequence[str] = ()  # of the web apps that may call it
    path_prefix: str = ""  # that a proxy leaves on each request's path


def checked_key(given: str | None) -> str | None:
    key = given and given.strip()
    if given is not None and not (key and given.isascii() and given.isprintable()):
        raise CrossheadError("The API key must be printable ASCII, and not empty.")
    return key


def checked_origin(given: str) -> str:
    """An origin as a browser sends it."""
    origin = given.strip().lower().rstrip("/")
    if not ORIGIN.fullmatch(origin):
        raise CrossheadError(
            f"--cors {given!r} is not an origin. Give one such as https://app.example.com, with "
            "no path, or * for all."
        )
    return re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin)


def checked_prefix(given: str) -> str:
    prefix = f"/{given.strip('/')}".rstrip("/")
    if not PREFIX.fullmatch(prefix):
        raise CrossheadError(f"--path-prefix {given!r} is not a plain path, such as /crosshead.")
    return prefix
