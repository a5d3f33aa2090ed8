"""The `crosshead` command. Only a command that runs imports PyTorch, so `--help` is quick."""

import gc
import io
import logging
import signal
import sys

from tqdm import tqdm

from ..errors import CrossheadError, Message, logger
from .commands import application
from .flags import spell

MAX_WARNINGS = 20


class Notices(logging.Handler):
    """Logs without breaking a progress bar, and shows at most `MAX_WARNINGS` warnings."""

    warnings = 0

    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "is_last", False):
            self.mention_hidden()
        self.warnings += record.levelno == logging.WARNING
        if record.levelno != logging.WARNING or self.warnings <= MAX_WARNINGS:
            text = record.msg.spelled(spell) if isinstance(record.msg, Message) else None
            tqdm.write(f"crosshead: {text or record.getMessage()}", file=sys.stderr)

    def mention_hidden(self) -> None:
        hidden, self.warnings = self.warnings - MAX_WARNINGS, 0
        if hidden > 0:
            logger.info("%d more warnings. --json and table output carry each row's own.", hidden)


def main() -> None:
    """Run the command that `sys.argv` gives, and exit."""
    # Importing PyTorch makes so many objects that looking for cycles would take a tenth of it.
    gc.set_threshold(100_000)
    # Whatever the locale or pipe claims, any text can be written as UTF-8.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    notices = Notices()
    logger.addHandler(notices)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    try:
        application()(prog_name="crosshead")
    except CrossheadError as error:
        sys.exit(f"crosshead: {error.message.spelled(spell)}")
    finally:
        notices.mention_hidden()
        logger.removeHandler(notices)
