"""Output goes to a draft beside the file, and takes the file's place only when it is whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import CrossheadError


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yield an empty draft. That it can be made shows, before any work, that `path` can be."""
    target = Path(os.path.realpath(path))  # write through a link, and keep the link
    if target.is_dir():
        raise CrossheadError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not path.is_file():  # such as /dev/null, which must stay what it is
        yield path
        return
    draft = target.with_name(f".{target.stem[:100]}.{secrets.token_hex(4)}{target.suffix}")
    try:
        if target.exists():
            target.open("ab").close()
        draft.touch(exist_ok=False)
    except OSError as error:
        raise CrossheadError(
            f"{path} cannot be written ({error.strerror}). Choose another place."
        ) from error
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
