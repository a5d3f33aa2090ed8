"""Output goes to a draft beside the file, and takes the file's place only when it is whole."""

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import CrossheadError


class Draft:
    """A temporary output file. Creating it checks, before any work, that the output is writable.

    It lies in `folder`, such as scored.csv.unfinished, which one process holds at a time. So what
    a killed run leaves is in plain sight, and the next run takes it over.
    """

    def __init__(self, output: Path) -> None:
        self.output = output
        self.target = Path(os.path.realpath(output))  # write through a link, and keep the link
        if os.path.isdir(self.target):
            raise CrossheadError(f"{output} is a folder. Give the name of a file.")
        self.direct = os.path.exists(output) and not os.path.isfile(output)  # such as /dev/null
        name = os.fsencode(self.target.name)[:240].decode(errors="ignore")  # of 255 bytes at most
        self.folder = self.target.parent / f"{name}.unfinished"
        self.path = output if self.direct else self.folder / f"draft{self.target.suffix}"
        if self.direct:
            return
        self._lock = FileLock(self.folder / "lock", blocking=False)
        try:
            if self.target.exists():
                self.target.open("ab").close()
            self.folder.mkdir(exist_ok=True)
            self._lock.acquire()
            self.path.write_bytes(b"")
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
            with self.path.open("rb+") as file:  # or a power cut could leave it empty in its place
                os.fsync(file.fileno())
            self.path.replace(self.target)

    def set_aside(self) -> Path:
        """Keep what a run that stopped had written, under a name that nothing else has."""
        if self.direct:
            return self.path
        marks = (f".partial{number if number > 1 else ''}" for number in count(1))
        names = (self.target.with_stem(self.target.stem + mark) for mark in marks)
        return self.path.rename(next(name for name in names if not os.path.lexists(name)))

    def discard(self) -> None:
        """Let the folder go, and remove it unless it holds more than the draft."""
        if self.direct or not self._lock.is_locked:
            return
        self.path.unlink(missing_ok=True)
        self._lock.release()
        with suppress(OSError):
            Path(self._lock.lock_file).unlink(missing_ok=True)
            self.folder.rmdir()


def refuse_to_overwrite(read: Path | None, output: Path | None) -> None:
    """Raise if the output is the file that is read."""
    exist = read and output and os.path.isfile(read) and os.path.exists(output)
    if exist and os.path.samefile(str(read), str(output)):
        raise CrossheadError(f"{output} is also the input. Write to another file.")
