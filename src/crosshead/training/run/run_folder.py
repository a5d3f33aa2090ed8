"""What a run keeps on disk until it is done.

    unfinished-run/run.json             the task, the settings, the data's fingerprint and split
    unfinished-run/start/               the model before the first step
    unfinished-run/state.safetensors    the last checkpoint: tensors, and JSON in the metadata

Each appears whole or not at all, so a run that is killed at any moment can go on.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ...checkpoints.adapter import ADAPTER_WEIGHTS
from ...checkpoints.folder import MODEL_FILES, replacing
from ...checkpoints.hub import CONFIG_FILES
from ...checkpoints.manifest import RUN_FOLDER
from ...checkpoints.weights import WEIGHT_FILES
from ...errors import CrossheadError, Message, OptionError, some_of
from ...text.json_file import json_bytes, read_json

RUN_FORMAT_VERSION = 1
RECORD, CARD, CURVE = "training.json", "README.md", "learning-curve.svg"
PUBLISHED = {RECORD, CARD, CURVE, *MODEL_FILES}  # the names that a finished run writes or removes


class RunFolder:
    def __init__(self, out: Path) -> None:
        self.out, self.path = out, out / RUN_FOLDER
        self.start, self.final = self.path / "start", self.path / "final"
        self._description, self._state = self.path / "run.json", self.path / "state.safetensors"

    def description(self, resume: bool, overwrite: bool) -> dict[str, Any] | None:
        """Describe the run to resume, or return None for a new run. Raises if `out` is in use."""
        if resume and overwrite:
            raise OptionError("Give {resume:True} or {overwrite:True}, not both.")
        if self.out.exists() and not self.out.is_dir():
            raise OptionError("{} is a file. Give {out} the name of a folder.", self.out)
        begun = self._description.exists()
        if resume and not begun:
            raise OptionError(
                "{} holds no run to resume. Check {out}, or leave out {resume:True}.", self.out
            )
        if resume:
            return read_versioned(self._description, RUN_FORMAT_VERSION)
        if begun and not overwrite:
            raise OptionError(
                "{} holds an unfinished run. Go on with {resume:True}, or start afresh with "
                "{overwrite:True}.",
                self.out,
            )
        held = set(os.listdir(self.out)) - {RUN_FOLDER} if self.out.exists() else set()
        at_risk = self._published()
        if at_risk and not held.intersection((*WEIGHT_FILES, *ADAPTER_WEIGHTS)):
            raise OptionError(
                "{} holds no model, and training would replace its {}. Choose another {out}.",
                *(self.out, some_of(at_risk)),
            )
        if held and not overwrite:
            raise OptionError(
                "{} is not empty. Choose another {out}, or add {overwrite:True}.", self.out
            )
        return None

    def protect(self, inputs: Iterable[str | os.PathLike[str]]) -> None:
        for path in (Path(one).resolve() for one in inputs):
            names = (name for name in self._published() if name.lower() == path.name.lower())
            replaced = path.exists() and any(
                os.path.samestat(path.stat(), (self.out / name).lstat()) for name in names
            )
            if replaced or path.is_relative_to(self.path.resolve()):
                raise OptionError("Training would replace {}. Choose another {out}.", path)

    def _published(self) -> list[str]:
        """The names that are taken. On Windows and macOS, readme.md takes README.md."""
        return sorted(name for name in PUBLISHED if os.path.lexists(self.out / name))

    @property
    def is_finished(self) -> bool:
        return (self.out / RECORD).exists() and not self._description.exists()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder for this process. If no run starts, remove what was created."""
        existed = self.out.exists()
        lock = FileLock(self.path / "lock", blocking=False)
        with self.writing():
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout as error:
                raise OptionError(
                    "Another run is writing to {}. Stop it, or choose another {out}.", self.out
                ) from error
        try:
            yield
        finally:
            lock.release()
            if not self._description.exists():
                shutil.rmtree(self.path, ignore_errors=True)
                if not existed:
                    with suppress(OSError):  # it holds the finished model
                        self.out.rmdir()

    def clear(self) -> None:
        with self.writing():
            self._description.unlink(missing_ok=True)
            self._state.unlink(missing_ok=True)
            shutil.rmtree(self.start, ignore_errors=True)

    def describe(self, description: Mapping[str, Any]) -> None:
        with self.writing(), self._atomically(self._description) as draft:
            draft.write_bytes(json_bytes({"format_version": RUN_FORMAT_VERSION, **description}))

    @property
    def has_start(self) -> bool:
        return any((self.start / name).exists() for name in CONFIG_FILES)

    @property
    def has_state(self) -> bool:
        return self._state.exists()

    def save(self, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
        stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        with self.writing(), self._atomically(self._state) as draft:
            save_file(stored, draft, metadata={"facts": json.dumps(facts)})

    def load(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        try:
            with safe_open(self._state, "pt") as file:
                tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
                return tensors, json.loads(file.metadata()["facts"])
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise OptionError(
                "{} is damaged ({}). Restore it, or start afresh with {overwrite:True}.",
                *(self._state, error),
            ) from error

    def publish(self) -> None:
        """Move the finished model into `out`, replacing any other, and mark the run as finished."""
        with self.writing():
            for file in filter(Path.is_file, self.final.rglob("*")):
                fsync(file)
            with replacing(self.out, overwrite=True) as draft:
                for file in self.final.iterdir():
                    file.replace(draft / file.name)
            self._description.unlink()

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SafetensorError) as error:
            cure = Message("Choose another place.")
            if isinstance(error, PermissionError) and self._description.exists():
                cure = Message("Close any program that has its files open, and use {resume:True}.")
            elif self.has_state:
                cure = Message("The last checkpoint is kept: make room, and use {resume:True}.")
            reason = getattr(error, "strerror", None) or error
            raise OptionError("{} cannot be written ({}). {}", self.out, reason, cure) from error

    @contextmanager
    def _atomically(self, path: Path) -> Iterator[Path]:
        drafts = self.path / "draft"  # a folder, since safetensors makes temporary files of its own
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir()
        try:
            yield drafts / path.name
            fsync(drafts / path.name)
            (drafts / path.name).replace(path)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)


def fsync(path: Path) -> None:
    """Flush a file to disk, so that a power cut cannot leave a name without its content."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def read_versioned(path: Path, latest: int) -> dict[str, Any]:
    content = read_json(path)
    if content.get("format_version") not in range(1, latest + 1):
        raise CrossheadError(
            f"{path} has format_version {content.get('format_version')!r}, and this Crosshead "
            f"reads up to {latest}. Upgrade Crosshead."
        )
    return content
