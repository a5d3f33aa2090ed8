"""Output goes to a draft beside the file, and takes the file's place only when it is whole."""

import os
import secrets
import shutil
from itertools import count
from pathlib import Path

from ..errors import CrossheadError


class Draft:
    """A temporary output file. Creating it checks, before any work, that the output is writable."""

    def __init__(self, output: Path) -> None:
        self.target = Path(os.path.realpath(output))  # write through a link, and keep the link
        if os.path.isdir(self.target):
            raise CrossheadError(f"{output} is a folder. Give the name of a file.")
        self.direct = os.path.exists(output) and not os.path.isfile(output)  # such as /dev/null
        name = f".{self.target.stem[:100]}.{secrets.token_hex(4)}{self.target.suffix}"
        self.path = output if self.direct else self.target.with_name(name)
        if self.direct:
            return
        try:
            if self.target.exists():
                self.target.open("ab").close()
            self.path.touch(exist_ok=False)
            if self.target.exists():
                shutil.copymode(self.target, self.path)
        except OSError as error:
            raise CrossheadError(
                f"{output} cannot be written ({error.strerror}). Choose another place, or close "
                "the program that has it open."
            ) from error

    def finish(self) -> None:
        if not self.direct:
            self.path.replace(self.target)

    def set_aside(self) -> Path:
        """Keep what a run that stopped had written, under a name that nothing else has."""
        if self.direct:
            return self.path
        marks = (f".partial{number if number > 1 else ''}" for number in count(1))
        names = (self.target.with_stem(self.target.stem + mark) for mark in marks)
        return self.path.rename(next(name for name in names if not os.path.lexists(name)))

    def discard(self) -> None:
        if not self.direct:
            self.path.unlink(missing_ok=True)


def refuse_to_overwrite(read: Path | None, output: Path | None) -> None:
    """Raise if the output is the file that is read."""
    exist = read and output and os.path.isfile(read) and os.path.exists(output)
    if exist and os.path.samefile(str(read), str(output)):
        raise CrossheadError(f"{output} is also the input. Write to another file.")
