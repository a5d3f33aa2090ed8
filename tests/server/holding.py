"""Imported by a server, this lets `Server.held` stop its models between two steps."""

import os
import time
from contextlib import suppress

from crosshead.server.scheduler import Scheduler

# While this file exists, each step uses up one of its bytes.
STEPS_LEFT = os.environ["STEPS_LEFT_FILE"]


def step_when_allowed(self, batcher, step=Scheduler._step):
    with suppress(FileNotFoundError):
        while not (left := os.path.getsize(STEPS_LEFT)):
            time.sleep(0.01)
        os.truncate(STEPS_LEFT, left - 1)
    step(self, batcher)


Scheduler._step = step_when_allowed
