"""Shows text as it is written: one result, or a conversation on a terminal."""

import sys
from contextlib import suppress
from typing import Any

from ..errors import CrossheadError, logger
from .flags import spell


def show(stream: Any) -> None:
    """Print a stream's pieces, and then log its warnings."""
    for piece in stream:
        print(piece, end="", flush=True)
    print(flush=True)
    for warning in stream.result.warnings:
        logger.warning("%s", warning)


def converse(chat: Any) -> None:
    """Reply to each line that is typed, until the input ends."""
    with suppress(ImportError):  # gives `input` editing and history
        import readline  # noqa: F401

    conversation = chat.conversation()
    end = "Ctrl-Z" if sys.platform == "win32" else "Ctrl-D"
    logger.info("Ctrl-C stops a reply, /new begins afresh, and %s or /exit leaves.", end)
    while True:
        try:
            line = input("> " if sys.stdout.isatty() else "").strip()
        except EOFError:
            return print()
        if line == "/exit":
            return None
        try:
            if line == "/new":
                conversation.messages = []
            elif line:
                show(conversation.stream(line))
        except KeyboardInterrupt:
            print()
            logger.info("Stopped. That turn is forgotten.")
        except CrossheadError as error:
            logger.error("%s", error.message.spelled(spell))
