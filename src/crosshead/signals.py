"""The signal that asks a process to end, which Crosshead takes as it does Ctrl-C."""

import signal

# No handler ever sees SIGTERM on Windows, where Ctrl-Break takes its place.
TERMINATE: int = getattr(signal, "SIGBREAK", signal.SIGTERM)
