import gc
import io
import json
import logging
import signal
from functools import cache
from importlib.metadata import entry_points
from typing import NamedTuple

import pytest
import torch

import crosshead

from . import models


@pytest.fixture(autouse=True)
def _seeded_in_a_scratch_folder(monkeypatch, tmp_path):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # more only slow such small models down
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return models.write_all(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def loaded(tiny):
    """Gives a tiny model's task, in float32."""

    @cache
    def load(name, task=None):
        return crosshead.load(tiny[name].folder, task, precision="float32", threads=1)

    return load


@pytest.fixture(scope="session")
def t5():
    return crosshead.load(models.T5, "translate", precision="float32", threads=1)


class Outcome(NamedTuple):
    status: int
    output: str
    errors: str

    def lines(self):
        assert self.status == 0, self.errors
        return self.output.splitlines()

    def objects(self):
        return [json.loads(line) for line in self.lines()]


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the installed command in this process, and undoes what it changes there."""
    main = entry_points(group="console_scripts")["crosshead"].load()
    logger, thresholds = logging.getLogger("crosshead"), gc.get_threshold()
    level, propagate = logger.level, logger.propagate
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def run(*arguments, stdin=""):
        monkeypatch.setattr("sys.argv", ["crosshead", *map(str, arguments)])
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        capsys.readouterr()
        try:
            status = main()
        except SystemExit as stopped:
            status = stopped.code
        output, errors = capsys.readouterr()
        if isinstance(status, str):
            return Outcome(1, output, errors + status)
        return Outcome(status or 0, output, errors)

    yield run
    gc.set_threshold(*thresholds)
    logger.setLevel(level)
    logger.propagate = propagate
    for number, handler in handlers.items():
        signal.signal(number, handler)
