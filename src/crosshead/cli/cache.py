"""`crosshead cache`: shows and clears the quantised weights that are kept between runs."""

import os
from contextlib import suppress
from typing import Annotated

from typer import Option

from ..errors import CrossheadError, logger, some_of
from ..runtime.cache_folder import MAX_BYTES, SETTING, cache_folder, cached_files


def cache(clear: Annotated[bool, Option("--clear", help="Remove them all.")] = False) -> None:
    """Show the quantised weights that are kept for a quick start. Downloads are not among them."""
    if (folder := cache_folder()) is None:
        return print(f"{SETTING} switches the cache off.")
    nearest = next(one for one in (folder, *folder.absolute().parents) if os.path.exists(one))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        logger.warning("%s cannot be written, so nothing new is kept. Set %s.", folder, SETTING)
    try:
        for path in cached_files(folder) if clear else ():
            with suppress(PermissionError):  # Windows keeps a file that is in use
                path.unlink(missing_ok=True)
        sizes = {path: status.st_size for path, status in cached_files(folder).items()}
    except OSError as error:
        raise CrossheadError(
            f"{error.filename}: {error.strerror}. Check its permissions."
        ) from error
    if clear and sizes:
        raise CrossheadError(
            f"{some_of(path.name for path in sizes)} cannot be removed from {folder}. Stop any "
            "program that runs such a model, or check its permissions."
        )
    for path, size in sizes.items():
        print(f"{size / 2**20:6,.0f} MiB  {path.name.rpartition('-')[0].rpartition('-')[0]}")
    print(f"{sum(sizes.values()) / 2**20:6,.0f} MiB  in {folder}, of at most {MAX_BYTES >> 20:,}")
