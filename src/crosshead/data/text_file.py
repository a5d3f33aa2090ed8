"""Bytes to lines of text, from a file or a pipe, a little at a time."""

import codecs
import io
import math
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import charset_normalizer

from ..errors import CrossheadError, EmptyFileError, Message, OptionError, logger

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MOST_CHAOS = 0.2  # the library's own limit, past which text is in some other encoding
SAMPLE_BYTES = 8 * 2**20
MAX_LINE = 16 * 2**20  # characters
STANDARD_INPUT = Path("-")
NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # the latter stand for bytes that did not decode


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        file = nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb")
    except OSError as error:
        raise CrossheadError(
            f"{path} cannot be read ({error.strerror}). Check the path."
        ) from error
    with file as binary:
        yield binary


def has_byte_order_mark(path: Path) -> bool:
    """Of a file that can be read twice."""
    if path == STANDARD_INPUT or not path.is_file():
        return False
    with opened(path) as file:
        return file.read(3).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


class Rejoined(io.RawIOBase):
    """A pipe cannot rewind, so this reads the sample again and then goes on with the rest."""

    def __init__(self, sample: bytes, rest: BinaryIO) -> None:
        self.sample, self.rest = io.BytesIO(sample), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self.sample.read(len(buffer)) or self.rest.read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)


def read_lines(
    path: Path, encoding: str | None = None, longest: int = MAX_LINE, table: bool = False
) -> Iterator[str]:
    """Each line with its ending. A lone \\r ends a line only in a file that has no \\n or, as old
    Macs saved tables, has one only inside cells."""
    name = name_of(path)
    with opened(path) as binary:
        sample = binary.read(SAMPLE_BYTES)
        if not sample:
            raise EmptyFileError(f"{name} is empty. Give it some text.")
        encoding = known(encoding) if encoding else detect(name, sample)
        feeds = sample.count(b"\n")
        newline = "\r" if not feeds or (table and sample.count(b"\r") > 2 * feeds) else "\n"
        stream = io.BufferedReader(Rejoined(sample, binary))
        text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline)
        number = 1
        try:
            while line := text.readline(longest + 1):
                if len(line) > longest:
                    raise CrossheadError(
                        f"{name}, line {number}: more than {longest:,} characters. Divide it."
                    )
                if NOT_TEXT.search(line):
                    raise UnicodeError
                yield line.removeprefix("\ufeff")
                number += 1
        except UnicodeError as error:
            raise OptionError(
                "{}, line {}: this is not text in {}. Unless the file is binary, save it as UTF-8 "
                "or name its encoding with {encoding}.",
                *(name, number, encoding.replace("_", "-")),
            ) from error


def detect(name: str, sample: bytes) -> str:
    if len(sample) == SAMPLE_BYTES and (end := sample.rfind(b"\n")) > 0:
        sample = sample[: end + end % 2]  # at a whole character, in UTF-8 and UTF-16 alike
    matches = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=math.inf)
    # Valid UTF-8 is no accident, however odd its text looks to the library.
    match = min(
        matches, key=lambda one: ("utf_8" not in one.could_be_from_charset, one), default=None
    )
    if match is None or (match.encoding == "cp1252" and match.chaos > MOST_CHAOS):
        return "utf_8"  # reading it so finds the line at fault
    if match.encoding == "cp1252":
        logger.info(
            Message("{} is not UTF-8; reading it as Windows-1252. {encoding} names another.", name)
        )
    return match.encoding


def known(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError as error:
        raise CrossheadError(
            f"There is no encoding {encoding!r}. Try one such as utf-8, cp1251 or shift_jis."
        ) from error
    return codecs.lookup(encoding).name


def strip_newline(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")
