"""Reads tensors by name, one at a time, from whichever kind of file a checkpoint has."""

import re
import zipfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import CrossheadError
from ..text.json_file import read_json

WEIGHT_FILES = (  # the preferred first
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
OLD_NORM_NAMES = {"gamma": "weight", "beta": "bias"}


class Stored(NamedTuple):
    shape: tuple[int, ...]
    read: Callable[[], Tensor]  # a fresh tensor that shares no memory with the file


def shard_names(path: Path) -> list[str]:
    """The files that hold the tensors: those that an index names, or else the file itself."""
    if path.suffix != ".json":
        return [path.name]
    shards = read_json(path).get("weight_map")
    if not isinstance(shards, dict) or not all(
        isinstance(name, str) and name == Path(name).name for name in shards.values()
    ):
        raise CrossheadError(f"{path} must list files of its own folder. Download the model again.")
    return sorted(set(shards.values()))


def open_weights(folder: Path) -> dict[str, Stored]:
    main = next((folder / name for name in WEIGHT_FILES if (folder / name).exists()), None)
    if main is None:
        raise CrossheadError(
            "there is no model.safetensors or pytorch_model.bin. Add the weights to the folder, "
            "or choose a checkpoint that has PyTorch weights."
        )
    return {
        re.sub(r"(?<=\.)(gamma|beta)$", lambda old: OLD_NORM_NAMES[old[0]], name): stored
        for shard in shard_names(main)
        for name, stored in open_file(folder / shard)
    }


def version_of(folder: Path) -> str:
    """Differs once any file in the folder has been written to or replaced."""
    statuses = ((path.name, path.stat()) for path in sorted(folder.iterdir()) if path.is_file())
    return repr([(name, x.st_ino, x.st_size, x.st_mtime_ns, x.st_ctime_ns) for name, x in statuses])


def open_file(path: Path) -> Iterable[tuple[str, Stored]]:
    if not path.is_file():
        raise CrossheadError(f"the weights file {path.name} is missing. Download the model again.")
    return open_safetensors(path) if path.suffix == ".safetensors" else open_pickle(path)


def open_safetensors(path: Path) -> Iterable[tuple[str, Stored]]:
    try:
        # Read, not mapped: mapped pages would count as our memory long after they were quantised.
        file = safe_open(path, framework="pt", backend="pread")
    except (SafetensorError, OSError) as error:
        raise CrossheadError(damaged(path, error)) from error
    for name in file.keys():  # noqa: SIM118
        yield name, Stored(tuple(file.get_slice(name).get_shape()), partial(file.get_tensor, name))


def open_pickle(path: Path) -> Iterable[tuple[str, Stored]]:
    try:
        tensors = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:  # a broken pickle can raise anything
        if "weights_only" not in str(error):
            raise CrossheadError(damaged(path, error)) from error
        raise CrossheadError(
            f"{path.name} is damaged or holds more than tensors, and Crosshead never runs code "
            "from a checkpoint. Download it again, or use a safetensors copy."
        ) from error
    if not isinstance(tensors, dict):
        raise CrossheadError(f"{path.name} is not a state dict. Save model.state_dict() in it.")
    for name, tensor in tensors.items():
        if isinstance(tensor, Tensor):
            yield str(name), Stored(tuple(tensor.shape), tensor.detach().clone)


def damaged(path: Path, error: Exception) -> str:
    reason = str(error).partition("\n")[0][:120]
    return (
        f"{path} is cut off or damaged ({reason}). Delete it and download it again; "
        "in a git clone, run `git lfs pull`."
    )
