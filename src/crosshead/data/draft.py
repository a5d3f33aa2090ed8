"""Output goes to a draft beside the file, and takes the file's place only when it is whole."""

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import CrossheadError


class OutputInUseError(CrossheadError):
    """The output is whole, but had to be kept under another name."""


class Draft:
    """A temporary output file. Creating it checks, before any work, that the output is writable.

    It lies in `folder`, such as scored.csv.unfinished, which one process holds at a time. So what
    a killed run leaves is in plain sight, and the next run takes it over. With `is_folder`, the
    output is a folder of files, which must be new or empty.
    """

    def __init__(self, output: Path, is_folder: bool = False) -> None:
        self.output, self.is_folder = output, is_folder
        self.target = Path(os.path.realpath(output))  # write through a link, and keep the link
        if is_folder and os.path.isdir(self.target) and os.listdir(self.target):
            raise CrossheadError(f"{output} already has files. Give a new or an empty folder.")
        if is_folder and (os.path.ismount(self.target) or self.target == Path.cwd()):
            raise CrossheadError(f"{output} cannot be replaced. Name a new folder within it.")
        if os.path.isdir(self.target) and not is_folder:
            raise CrossheadError(f"{output} is a folder. Give the name of a file.")
        self.direct = not is_folder and is_device(output)
        name = os.fsencode(self.target.name)[:240].decode(errors="ignore")  # of 255 bytes at most
        self.folder = self.target.parent / f"{name}.unfinished"
        self.path = output if self.direct else self.folder / f"draft{self.target.suffix}"
        if self.direct:
            return
        self._lock = FileLock(self.folder / "lock", blocking=False)
        try:
            if self.target.is_file():
                self.target.open("ab").close()
            self.folder.mkdir(exist_ok=True)
            self._lock.acquire()
            self._remove()
            if is_folder:
                self.path.mkdir()
            else:
                self.path.touch()
            if self.target.exists():
                shutil.copymode(self.target, self.path)
        except Timeout:
            raise CrossheadError(
                f"Another run is in progress, and is writing {output}. Wait for it, or stop it."
            ) from None
        except OSError as error:
            self.discard()
            raise CrossheadError(
                f"{output} cannot be written ({error.strerror}). Choose another place, or close "
                "the program that has it open."
            ) from error

    def finish(self) -> None:
        if not self.direct:
            for path in filter(Path.is_file, [self.path, *self.path.rglob("*")]):
                with path.open("rb+") as file:  # or a power cut could leave it empty in its place
                    os.fsync(file.fileno())
            try:
                if self.is_folder and self.target.is_dir():  # Windows replaces no folder
                    self.target.rmdir()
                self.path.replace(self.target)
            except PermissionError as error:  # on Windows, someone has opened it meanwhile
                raise OutputInUseError(
                    f"{self.output} cannot be replaced ({error.strerror}), so the whole output is "
                    f"in {self.set_aside('new')}. Close any program that has it open, and rename."
                ) from error

    def set_aside(self, word: str = "partial") -> Path:
        """Keep what a run that stopped had written, under a name that nothing else has."""
        if self.direct:
            return self.path
        marks = (f".{word}{number if number > 1 else ''}" for number in count(1))
        names = (self.target.with_stem(self.target.stem + mark) for mark in marks)
        return self.path.rename(next(name for name in names if not os.path.lexists(name)))

    def discard(self) -> None:
        """Let the folder go, and remove it unless it holds more than the draft."""
        if self.direct or not self._lock.is_locked:
            return
        self._remove()
        self._lock.release()
        with suppress(OSError):
            Path(self._lock.lock_file).unlink(missing_ok=True)
            self.folder.rmdir()

    def _remove(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path)
        self.path.unlink(missing_ok=True)


def is_device(output: Path) -> bool:
    """Whether it is such as /dev/null or a pipe."""
    return os.path.exists(output) and not (os.path.isfile(output) or os.path.isdir(output))


def refuse_to_overwrite(read: Path | None, output: Path | None) -> None:
    """Raise if the output is the file that is read."""
    exist = read and output and os.path.isfile(read) and os.path.exists(output)
    if exist and os.path.samefile(str(read), str(output)):
        raise CrossheadError(f"{output} is also the input. Write to another file.")
