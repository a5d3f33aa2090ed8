"""The `crosshead` command. Only a command that runs imports PyTorch, so `--help` is quick."""

import gc
import logging
import signal
import sys

from tqdm import tqdm

from ..errors import CrossheadError, Message, logger
from ..signals import TERMINATE
from .commands import application
from .console import prepare_streams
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
    prepare_streams()
    notices = Notices()
    logger.addHandler(notices)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    signal.signal(TERMINATE, signal.default_int_handler)  # clean up as for Ctrl-C
    try:
        # On Windows, Click would turn a text such as "*" or "$PATH" into names and values.
        application()(prog_name="crosshead", windows_expand_args=False)
    except CrossheadError as error:
        sys.exit(f"crosshead: {error.message.spelled(spell)}")
    finally:
        notices.mention_hidden()
        logger.removeHandler(notices)
