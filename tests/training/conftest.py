import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from crosshead.training.initial_model import presets
from crosshead.training.optimisation import loop

from . import toys

SMALL = presets.PRESETS["tiny"]._replace(width=32, layers=1, heads=2, feed_forward_width=64)


@pytest.fixture
def small(monkeypatch):
    """`--scratch tiny` at a fiftieth of its size."""
    monkeypatch.setitem(presets.PRESETS, "tiny", SMALL)


@pytest.fixture
def data(tmp_path):
    return toys.classes(tmp_path / "data.csv")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def interrupt_at(monkeypatch):
    """Presses Ctrl-C during a step."""

    def arrange(step):
        real = loop.Loop._step

        def stepping(self):
            if self.state.step + 1 == step:
                signal.raise_signal(signal.SIGINT)
            return real(self)

        monkeypatch.setattr(loop.Loop, "_step", stepping)

    return arrange


def python(*arguments):
    root = Path(__file__).parents[2]
    environment = {**os.environ, "PYTHONPATH": str(root), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)
