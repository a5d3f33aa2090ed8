"""Replaces the model in a folder, so that a save that fails leaves the old one as it was."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..errors import CrossheadError
from ..text.loading import ALL_TOKENIZER_FILES
from .adapter import ADAPTER_WEIGHTS
from .hub import CONFIG_FILES, SETTINGS_FILES
from .weights import WEIGHT_FILES

MODEL_FILES = {
    *CONFIG_FILES,
    *WEIGHT_FILES,
    *ADAPTER_WEIGHTS,
    *SETTINGS_FILES,
    *ALL_TOKENIZER_FILES,
}
SHARD = re.compile(r"(pytorch_)?model-\d{5}-of-\d{5}\.(safetensors|bin)")
MODULE = re.compile(r"\d+_(Pooling|Dense|Normalize)")  # a subfolder of sentence-transformers'


def is_part_of_model(name: str) -> bool:
    return name in MODEL_FILES or bool(SHARD.fullmatch(name) or MODULE.fullmatch(name))


@contextmanager
def replacing(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a draft folder. Its files then take the place of the model's; others stay put."""
    folder.mkdir(parents=True, exist_ok=True)
    old = [name for name in os.listdir(folder) if is_part_of_model(name)]
    if old and not overwrite:
        raise CrossheadError(
            f"{folder} already holds a model. Choose another folder, or pass overwrite=True."
        )
    # Not by mkdtemp: on Windows its files would stay private to their owner after they had moved.
    draft = folder / f".saving-{secrets.token_hex(4)}"
    draft.mkdir()
    # config.json leaves first and arrives last: stopped in between, the folder is no model at all,
    # rather than a mixture of two, and the draft still has whatever did not arrive.
    try:
        yield draft
        leaving = {*old, *(name for name in os.listdir(draft) if (folder / name).is_file())}
        aside = draft.with_suffix(".old")
        move_all(sorted(leaving, key=lambda name: (name not in CONFIG_FILES, name)), folder, aside)
    except BaseException:
        shutil.rmtree(draft)
        raise
    for name in sorted(os.listdir(draft), key=lambda name: name in CONFIG_FILES):
        (draft / name).replace(folder / name)
    draft.rmdir()
    shutil.rmtree(aside, ignore_errors=True)


def move_all(names: Sequence[str], folder: Path, aside: Path) -> None:
    """Move all of them, or none: Windows refuses to move a file that a program has open."""
    with ExitStack() as undo:
        aside.mkdir()
        undo.callback(aside.rmdir)
        for name in filter(lambda name: os.path.lexists(folder / name), names):
            (folder / name).rename(aside / name)
            undo.callback((aside / name).rename, folder / name)
        undo.pop_all()
