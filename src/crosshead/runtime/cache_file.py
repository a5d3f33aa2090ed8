"""One file of named blocks of bytes, which is mapped, so that processes share its pages.

It holds the blocks, then a JSON index of them, and last the index's length and CRC-32.
"""

import json
import mmap
import os
import secrets
import struct
import sys
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy
from numpy.typing import NDArray

from .cache_folder import UNFINISHED

Block = NDArray[numpy.uint8]
ALIGNMENT = 64
FOOTER = struct.Struct("<QI")


def checksum(block: Block) -> int:
    """A sum of words, since it is as quick as memory, and loading is what the cache is for."""
    return int(block.view(numpy.uint64).sum())


def write_blocks(path: Path, blocks: Mapping[str, Block]) -> None:
    """The file appears whole or not at all, and whoever has mapped an older one keeps that.

    On Windows, such a mapping makes this raise.
    """
    draft = path.with_suffix(f".{secrets.token_hex(4)}{UNFINISHED}")
    index = {}
    try:
        with draft.open("xb") as file:
            for name, block in blocks.items():
                whole = len(block) // ALIGNMENT * ALIGNMENT
                last = numpy.pad(block[whole:], (0, -len(block) % ALIGNMENT))
                total = (checksum(block[:whole]) + checksum(last)) % 2**64
                index[name] = file.tell(), len(block), total
                file.writelines((block[:whole].data, last.data))
            listed = json.dumps(index).encode()
            file.write(listed + FOOTER.pack(len(listed), zlib.crc32(listed)))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def map_blocks(path: Path) -> dict[str, Block] | None:
    """None if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        length, expected = FOOTER.unpack(mapped[-FOOTER.size :])
    except (OSError, ValueError, struct.error):
        return None
    listed = mapped[-FOOTER.size - length : -FOOTER.size] if 0 < length < len(mapped) else b""
    if not listed or zlib.crc32(listed) != expected:
        return None
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):  # only a wish
            mapped.madvise(mmap.MADV_HUGEPAGE)
    content, blocks = numpy.frombuffer(mapped, numpy.uint8), {}
    for name, (start, size, total) in json.loads(listed).items():
        end = start + size + -size % ALIGNMENT
        if end > len(content) or checksum(content[start:end]) != total:
            return None
        blocks[name] = content[start : start + size]
    with suppress(OSError):
        os.utime(path)  # it has just been used
    return blocks
