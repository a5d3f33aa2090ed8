"""The results of a bulk run so far, from which `--resume` writes its output again.

    OUTPUT.unfinished/run.json         what the run depends on, and any partial outputs
    OUTPUT.unfinished/results.jsonl    a line for each group of rows

A line counts only if it is whole, so the run may be killed at any moment.
"""

import base64
import hashlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy

from ..data.draft import Draft, is_device
from ..data.writers import Fields
from ..errors import CrossheadError, Message, OptionError, listing, logger
from ..text.json_file import json_bytes, read_json

FORMAT_VERSION = 1
COMMIT_SECONDS = 1  # at least, between two waits for the disk
UNIMPORTANT = ("input", "output", "resume", "on_error", "ray")  # of a command's flags for files
CHANGES = {"input": "another input", "model": "another model", "options": "other options"}
# What Finder and Office write beside the files that someone only looks at.
CLUTTER = () if sys.platform == "linux" else (".DS_Store", "~$")


class Journal:
    def __init__(self, draft: Draft, model: Any, files: Mapping[str, Any]) -> None:
        """Begin one, or with `resume` among the `files`' flags, go on with any that is there."""
        self._draft, self._describe = draft, partial(identity, model, files)
        self._run, self._results = draft.folder / "run.json", draft.folder / "results.jsonl"
        self._about: dict[str, Any] | None = None
        self._unwritten: list[bytes] = []
        self._committed = time.monotonic()
        if not self._run.exists():
            self._results.unlink(missing_ok=True)
            if files["resume"]:
                logger.info("%s has no unfinished run, so this one begins.", draft.output)
        elif files["resume"]:
            self._about = self._same_run()
        else:
            logger.warning(
                "%s had an unfinished run. Without --resume it begins again.", draft.output
            )
            self._remove()

    @property
    def has_results(self) -> bool:
        return self._about is not None

    def stored(self) -> Iterator[Fields]:
        """The results of an earlier run. Once they are read, new ones go after them."""
        if not self._results.exists():
            return
        with self._results.open("rb+") as file:
            size = 0
            for line in file:
                if (group := decoded(line)) is None:
                    break
                size += len(line)
                yield from group
            file.truncate(size)

    def add(self, group: Sequence[Fields]) -> None:
        self._unwritten.append(json.dumps(list(map(packed, group))).encode() + b"\n")
        if time.monotonic() - self._committed >= COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        """Put all that has been added on the disk."""
        lines, self._unwritten = self._unwritten, []
        if lines:
            if self._about is None:  # only now, so that a short run never reads its files twice
                self._write_about({"format_version": FORMAT_VERSION, **self._describe()})
            write_safely(self._results, "ab", b"".join(lines))
        self._committed = time.monotonic()

    def note_partial(self, path: Path) -> None:
        """Remember a partial output in place of any earlier one, to remove it in its turn."""
        if self._about is not None:
            self._write_about(self._about | {"partial": {path.name: stamp_of(path)}})

    def remove_partial(self) -> None:
        for name, stamp in (self._about or {}).get("partial", {}).items():
            with suppress(OSError):
                if stamp_of(path := self._draft.target.with_name(name)) == stamp:  # not edited
                    path.unlink()

    def finish(self) -> None:
        self.remove_partial()
        self._remove()

    def _same_run(self) -> dict[str, Any]:
        about, now = read_json(self._run), self._describe()
        if about.get("format_version") != FORMAT_VERSION:
            raise CrossheadError(
                f"A newer Crosshead began {self._draft.output}. Upgrade Crosshead."
            )
        if changed := [words for name, words in CHANGES.items() if about.get(name) != now[name]]:
            then, own = about.get("options", {}), now["options"]
            names = [one for one in sorted({*then, *own}) if then.get(one) != own.get(one)]
            raise OptionError(
                "{} was begun with {}{}. Give the same as then, or leave out {resume:True} to "
                "begin again.",
                *(
                    self._draft.output,
                    " and ".join(changed),
                    Message(" ({})", listing(names)) if names else "",
                ),
            )
        return about

    def _write_about(self, about: dict[str, Any]) -> None:
        write_safely(next_one := self._run.with_suffix(".next"), "wb", json_bytes(about))
        next_one.replace(self._run)
        self._about = about

    def _remove(self) -> None:
        for path in (self._run, self._run.with_suffix(".next"), self._results):
            path.unlink(missing_ok=True)


def is_stored(source: Path | None) -> bool:
    """Whether an input can be read twice, unlike a pipe."""
    return source is not None and (os.path.isfile(source) or os.path.isdir(source))


def can_resume(files: Mapping[str, Any]) -> bool:
    """Whether a run's input can be read again, and its output is a file. Raises if it must be."""
    source, output = files["input"], files["output"]
    possible = bool(is_stored(source) and output and not is_device(output))
    if files["resume"] and not possible:
        raise OptionError("{resume:True} needs files as {input} and {output}, and no pipe.")
    return possible


def identity(model: Any, files: Mapping[str, Any]) -> dict[str, Any]:
    """All that the results depend on. Files count by their content, so that they may move."""
    named = {**files, **model.defaults}
    options = {key: one for key, one in named.items() if key not in UNIMPORTANT and one is not None}
    for key in options.keys() & {"context_file", "glossary"}:
        options[key] = digest(Path(options[key]))
    options |= {"precision": model.precision, "device": model.device.type}
    return {
        "input": digest(files["input"]),
        "model": [model.name, *weights_of(model.checkpoint)],
        "options": json.loads(json.dumps(options)),
    }


def weights_of(checkpoint: Any) -> Iterator[str]:
    """A hub model's commit, or a folder's content; and the same of an adapter's base."""
    for folder in dict.fromkeys((checkpoint.folder, checkpoint.base_folder)):
        if folder.parent.name == "snapshots":
            yield folder.name
        else:  # an embedder's modules have folders such as 1_Pooling
            yield digest(folder, lambda own: [*own.glob("*"), *own.glob("[0-9]*_*/*")])


def digest(path: Path, within: Callable[[Path], Any] = lambda folder: folder.rglob("*")) -> str:
    whole = hashlib.sha256()
    found = (one for one in within(path) if one.is_file() and not one.name.startswith(CLUTTER))
    for one in sorted(found, key=lambda one: one.parts) if path.is_dir() else [path]:
        with one.open("rb") as file:
            whole.update(os.fsencode(one.relative_to(path).as_posix()))
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def stamp_of(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns]


def write_safely(path: Path, mode: str, content: bytes) -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def packed(fields: Fields) -> Fields:
    """A vector takes a quarter of the room in base64."""
    if "vector" not in fields:
        return fields
    numbers = numpy.array(fields["vector"], "<f4").tobytes()
    return {**fields, "vector": base64.b64encode(numbers).decode()}


def decoded(line: bytes) -> list[Fields] | None:
    """A group's results, or None for a line that was cut short."""
    with suppress(ValueError):
        group = json.loads(line)
        for fields in (one for one in group if "vector" in one):
            fields["vector"] = numpy.frombuffer(base64.b64decode(fields["vector"]), "<f4").tolist()
        return group if line.endswith(b"\n") else None
    return None
