"""The vectors of a corpus's passages, kept in the cache so that only new text is read again."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy
from numpy.typing import NDArray

from ..errors import logger
from ..runtime.cache_file import map_blocks, write_blocks
from ..runtime.cache_folder import SUFFIX, cache_folder, make_room
from ..tasks.embed import Embedder

KEY_BYTES = 16
Vectors = dict[bytes, NDArray[numpy.float32]]  # by the key of each text


def passage_vectors(
    embedder: Embedder, corpus: Path, texts: Sequence[str], prompt: str
) -> NDArray[numpy.float32]:
    """A row for each text. Whatever goes wrong with the cache only costs time."""
    keys = [digest(text)[:KEY_BYTES] for text in texts]
    path = cache_path(embedder, corpus, prompt)
    vectors = read_vectors(path) if path else {}
    new = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
    if new:
        logger.info(f"Reading {len(new):,} new of {len(texts):,} passages.")
    if is_stale := bool(new) or len(vectors) > len(set(keys)):
        # Copies let go of the file, which Windows cannot replace while it is mapped.
        vectors = {key: vectors[key].copy() for key in keys if key in vectors}
    try:
        results = embedder.iterate(list(new.values()), prompt=prompt)
        for key, result in zip(new, results, strict=True):
            vectors[key] = numpy.array(result.vector, numpy.float32)
    finally:  # so that a search that was stopped goes on from there
        if path and vectors and is_stale:
            write_vectors(path, vectors)
    return numpy.stack([vectors[key] for key in keys])


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


def cache_path(embedder: Embedder, corpus: Path, prompt: str) -> Path | None:
    identity = repr(
        (os.path.realpath(corpus), embedder.checkpoint.version, embedder.precision, prompt)
    )
    label = re.sub(r"[^\w-]+", "_", corpus.absolute().name, flags=re.ASCII)[:80]
    folder = cache_folder()
    return folder and folder / f"{label}.vectors-{digest(identity).hex()[:24]}{SUFFIX}"


def read_vectors(path: Path) -> Vectors:
    if not (blocks := map_blocks(path)):
        return {}
    keys = blocks["keys"].reshape(-1, KEY_BYTES)
    rows = blocks["vectors"].view(numpy.float32).reshape(len(keys), -1)
    return dict(zip(map(bytes, keys), rows, strict=True))


def write_vectors(path: Path, vectors: Vectors) -> None:
    keys = numpy.frombuffer(b"".join(vectors), numpy.uint8)
    rows = numpy.concatenate(list(vectors.values())).view(numpy.uint8)
    with suppress(OSError):
        if make_room(path.parent, len(keys) + len(rows)):
            write_blocks(path, {"keys": keys, "vectors": rows})
