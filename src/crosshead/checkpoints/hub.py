"""From a model's name to a folder, downloading only what is needed and only once."""

import errno
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import huggingface_hub
from huggingface_hub.constants import HF_HUB_CACHE

from ..errors import CrossheadError, OptionError
from ..text.json_file import read_json
from ..text.loading import tokenizer_files
from .adapter import ADAPTER_CONFIG, ADAPTER_WEIGHTS, is_adapter
from .families import family_of
from .manifest import EXAMPLES_FILE, HEAD_FILE, MANIFEST
from .sentence_modules import SENTENCE_FILES, listed_modules
from .weights import WEIGHT_FILES, shard_names

TIMEOUT_SECONDS = 20
SETTINGS_FILES = ("generation_config.json", MANIFEST, HEAD_FILE, EXAMPLES_FILE, *SENTENCE_FILES)
CONFIG_FILES = ("config.json", ADAPTER_CONFIG)  # without one, a folder holds nothing to load
COMMIT = re.compile("[0-9a-f]{40}")

_unconfirmed: set[Path] = set()  # folders that another program filled, and the hub could not list


class Unavailable(CrossheadError):
    """Neither the hub nor its cache can give a model."""


class Unreachable(Unavailable):
    """The reason is that the hub did not answer."""


def locate(model: str | os.PathLike[str]) -> Path:
    """`model` is a folder, or a hub name with an optional `@revision`."""
    if not isinstance(model, str | os.PathLike) or model == "":
        raise CrossheadError(f"A model is given as a folder or a hub name, not as {model!r}.")
    path = Path(os.path.expanduser(model))
    if os.path.isdir(path):
        return path
    if os.path.exists(path):
        raise CrossheadError(f"{path} is a file. Give the folder that holds config.json.")
    if not isinstance(model, str) or model.startswith((".", "~")) or path.anchor:
        raise CrossheadError(f"There is no folder {path}. Check the path.")

    name, _, revision = model.partition("@")
    cached = None
    try:
        wanted = pinned(name, revision) or revision or None
        cached = snapshot(name, wanted)
        is_whole = cached and is_usable(cached) and receipt(cached).exists()
        folder = cached if cached and is_whole else download(name, wanted)
        _unconfirmed.discard(folder)
    except CrossheadError:
        raise
    except Exception as error:  # the hub's client passes on errors of whatever HTTP library it has
        if not (cached and is_usable(cached)):
            raise explain(model, error) from error
        _unconfirmed.add(folder := cached)
    if wanted != folder.name:
        with suppress(OSError):
            pin_file(name, revision).parent.mkdir(parents=True, exist_ok=True)
            pin_file(name, revision).write_text(folder.name, encoding="utf-8")
    return folder


def pin_file(name: str, revision: str) -> Path:
    """Holds the commit that a name first meant. Any program may move the cache's own references."""
    model = Path(HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    return model / ".crosshead" / "refs" / quote(revision or "main", safe="")


def pinned(name: str, revision: str) -> str | None:
    with suppress(OSError, ValueError):
        if COMMIT.fullmatch(commit := pin_file(name, revision).read_text(encoding="utf-8")):
            return commit
    return None


def may_lack(folder: Path, file: str) -> bool:
    """Whether a file is absent that the hub may have. Its client marks those that it has not."""
    absent = folder.parent.parent / ".no_exist" / folder.name / file
    return folder in _unconfirmed and not (folder / file).exists() and not absent.exists()


def locate_base(model: str) -> Path:
    """The folder of the model that an adapter names as its base."""
    try:
        folder = locate(model)
    except CrossheadError as error:
        raise OptionError(
            "the adapter's base cannot be loaded. {} It is named in {}.", error, ADAPTER_CONFIG
        ) from error
    if is_adapter(os.listdir(folder)):
        raise CrossheadError(f"its base, {model}, is an adapter too. Merge that one first.")
    return folder


def snapshot(name: str, revision: str | None) -> Path | None:
    """The model's folder in the hub's cache, if it is there."""
    cached = (
        huggingface_hub.try_to_load_from_cache(name, file, revision=revision)
        for file in CONFIG_FILES
    )
    return next((Path(config).parent for config in cached if isinstance(config, str)), None)


def download(name: str, revision: str | None) -> Path:
    # Unlike the hub's other listings, this one does not retry for a minute with no network.
    about = huggingface_hub.model_info(name, revision=revision, timeout=TIMEOUT_SECONDS)
    listed = [file.rfilename for file in about.siblings or ()]
    adapts = is_adapter(listed)
    if (first := ADAPTER_CONFIG if adapts else "config.json") not in listed:
        raise CrossheadError(f"{name} has no config.json. Choose a transformers checkpoint.")
    config = Path(huggingface_hub.hf_hub_download(name, first, revision=revision))
    folder = config.parent
    try:  # before hundreds of megabytes, not after
        settings = read_json(config)
        if not adapts:
            family_of(settings).read_config(settings)
    except CrossheadError as error:
        raise error.at(name) from error

    def fetch(files: Collection[str]) -> None:
        for file in files:  # by commit, so that all come from the same version
            huggingface_hub.hf_hub_download(name, file, revision=folder.name)

    fetch([file for file in (*SETTINGS_FILES, *["config.json"] * adapts) if file in listed])
    fetch(tokenizer_files(listed))
    for _, path in listed_modules(folder):
        own = [name for name in ("config.json", *WEIGHT_FILES) if f"{path}/{name}" in listed]
        fetch([f"{path}/{name}" for name in own[:2]])  # its settings, and one copy of its weights
    weights = next((file for file in (*WEIGHT_FILES, *ADAPTER_WEIGHTS) if file in listed), None)
    if weights:
        fetch([weights])
        fetch(shard_names(folder / weights))
    with suppress(OSError):
        receipt(folder).parent.mkdir(exist_ok=True)
        receipt(folder).touch()
    return folder


def receipt(folder: Path) -> Path:
    """Marks a download as whole: other programs leave parts of models in the same cache.

    A release that needs more files than its predecessor must raise the number.
    """
    return folder.parent.parent / ".crosshead" / f"{folder.name}.1"


def is_usable(folder: Path) -> bool:
    present = os.listdir(folder)
    if is_adapter(present):
        return any(file in present for file in ADAPTER_WEIGHTS)
    weights = next((file for file in WEIGHT_FILES if file in present), None)
    if weights is None or not tokenizer_files(present):
        return False
    return all(shard in present for shard in shard_names(folder / weights))


def explain(model: str, error: BaseException) -> CrossheadError:
    responses = (getattr(one, "response", None) for one in (error, error.__cause__))
    status = next((one.status_code for one in responses if one is not None), None)
    if isinstance(error, huggingface_hub.errors.HFValidationError):
        problem = f"{model!r} is neither a folder nor a hub name such as google-t5/t5-small."
    elif isinstance(error, huggingface_hub.errors.RevisionNotFoundError):
        problem = f"The hub does not have the revision in {model!r}. Check what follows the @."
    elif status in (401, 403, 404):
        problem = (
            f"{model!r} is not a folder, and the hub has no such model or does not let you read it "
            f"(HTTP {status}). Check the spelling; for a private or gated model, set HF_TOKEN."
        )
    elif isinstance(error, OSError) and (error.filename or error.errno == errno.ENOSPC):
        return CrossheadError(
            f"{model!r} could not be stored ({error}). Free some space, or set HF_HOME."
        )
    else:
        reason = str(error).partition("\n")[0] or type(error).__name__
        return Unreachable(
            f"{model!r} is not a folder, is not cached, and could not be downloaded ({reason}). "
            "Connect to the network and unset HF_HUB_OFFLINE, or give a local folder."
        )
    return Unavailable(problem)
