"""The small JSON files that describe a checkpoint."""

import json
from pathlib import Path
from typing import Any

from ..errors import CrossheadError


def read_json(path: Path, *, optional: bool = False) -> dict[str, Any]:
    """The object in a file. An optional file that is absent reads as empty."""
    if optional and not path.exists():
        return {}
    content = read_json_value(path)
    if not isinstance(content, dict):
        raise CrossheadError(f"{path} must hold a JSON object. Download the model again.")
    return content


def read_json_value(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise CrossheadError(
            f"{path} cannot be read ({error.strerror}). Restore it, or download the model again."
        ) from error
    except (ValueError, RecursionError) as error:
        raise CrossheadError(
            f"{path} is not valid JSON ({error}). Mend it, or download the model again."
        ) from error


def json_bytes(content: object) -> bytes:
    return (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()
