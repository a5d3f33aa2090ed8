"""Replaces the model in a folder, so that a save that fails leaves the old one as it was."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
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
    draft = Path(tempfile.mkdtemp(prefix=".saving-", dir=folder))
    try:
        yield draft
    except BaseException:
        shutil.rmtree(draft)
        raise
    # config.json leaves first and arrives last: stopped in between, the folder is no model at all,
    # rather than a mixture of two, and the draft still has whatever did not arrive.
    for name in sorted(old, key=lambda name: name not in CONFIG_FILES):
        is_folder = (folder / name).is_dir() and not (folder / name).is_symlink()
        (shutil.rmtree if is_folder else os.unlink)(folder / name)
    for name in sorted(os.listdir(draft), key=lambda name: name in CONFIG_FILES):
        (draft / name).replace(folder / name)
    draft.rmdir()
