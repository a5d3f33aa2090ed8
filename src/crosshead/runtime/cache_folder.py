"""The folder that holds quantised weights from one run to the next. No PyTorch."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

SETTING = "CROSSHEAD_CACHE"
MAX_BYTES = 8 * 2**30
SPARE_BYTES = 2**30  # of the disk, which the cache leaves free
SUFFIX, UNFINISHED = ".crosshead-weights", ".crosshead-unfinished"
ABANDONED_SECONDS = 3600


def cache_folder() -> Path | None:
    """The user's, unless the environment names another or "none"."""
    chosen = os.environ.get(SETTING)
    if chosen:
        return None if chosen.lower() == "none" else Path(os.path.expanduser(chosen))
    return platformdirs.user_cache_path("crosshead")


def cached_files(folder: Path) -> dict[Path, os.stat_result]:
    """Ours alone, the most recently used first."""
    found = {}
    for path in [*folder.glob(f"*{SUFFIX}"), *folder.glob(f"*{UNFINISHED}")]:
        with suppress(FileNotFoundError):  # another process has just removed it
            found[path] = path.stat()
    return dict(sorted(found.items(), key=lambda item: -item[1].st_mtime))


def make_room(folder: Path, size: int) -> bool:
    """Remove the least recently used files until one of this size fits. False if it cannot."""
    if size > MAX_BYTES:
        return False
    folder.mkdir(parents=True, exist_ok=True)
    total = size
    for path, status in cached_files(folder).items():
        total += status.st_size
        is_abandoned = time.time() - status.st_mtime > ABANDONED_SECONDS
        if is_abandoned if path.suffix == UNFINISHED else total > MAX_BYTES:
            with suppress(PermissionError):  # Windows keeps a file that is in use
                path.unlink(missing_ok=True)
    return shutil.disk_usage(folder).free >= size + SPARE_BYTES
