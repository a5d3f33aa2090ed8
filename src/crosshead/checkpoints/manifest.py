"""crosshead.json: what a folder that we saved holds beyond transformers' own files.

It is apart from config.json, which transformers would copy into models with other heads.
"""

from pathlib import Path
from typing import Any

from ..errors import CrossheadError
from ..text.json_file import read_json

FORMAT_VERSION = 1
MANIFEST = "crosshead.json"
HEAD_FILE = "head.safetensors"  # a head for which transformers has no class
EXAMPLES_FILE = "novelty.safetensors"  # what a classifier's training texts were like
RUN_FOLDER = "unfinished-run"  # what training keeps beside the model until it is done
OWN_HEAD = "own"  # a user's own module, which only their code can rebuild


def read_manifest(folder: Path, architectures: object) -> dict[str, Any]:
    manifest = read_json(folder / MANIFEST, optional=True)
    if manifest and manifest.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise CrossheadError(
            f"{MANIFEST} has format_version {manifest.get('format_version')!r}, and this "
            f"Crosshead reads up to {FORMAT_VERSION}. Upgrade Crosshead."
        )
    # Another program may since have saved another head into the same folder.
    return manifest if manifest.get("architectures") == architectures else {}
