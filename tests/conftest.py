import gc
import io
import logging
import os
import shutil
from functools import cache

import pytest
import torch
import typer
from hypothesis import HealthCheck, settings

os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
os.environ["CROSSHEAD_CACHE"] = "none"  # the tests leave the user's alone
os.environ["TRANSFORMERS_VERBOSITY"] = "error"

import crosshead
from crosshead.cli import application, main
from crosshead.declarations import TASKS
from crosshead.runtime import kernels

from . import published, tiny
from .cases import large

settings.register_profile(
    "quick",
    max_examples=15,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")

AVAILABLE = kernels.available() or []
INSTRUCTION_SETS = [large(one) if one in AVAILABLE[1:-1] else one for one in AVAILABLE]
BROWSER_MILLISECONDS = 60_000  # that a page has to get to what a test waits for
# These start first, so that neither process is left alone with one of them at the end.
SLOWEST = (
    "tests/server/",
    "tests/ray/",
    "tests/viewing/",
    "tests/cli/test_resume.py",
    "tests/test_docs.py",
    "tests/training/",
)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(params=INSTRUCTION_SETS)
def instruction_set(request, monkeypatch):
    """Each instruction set that this processor has. All but the best and worst are large."""
    monkeypatch.setenv(kernels.SETTING, request.param)
    return request.param


@pytest.fixture(scope="session")
def classify():
    return crosshead.load(published.SENTIMENT)


@pytest.fixture(scope="session")
def translate():
    return crosshead.load(published.T5, task="translate")


@cache
def built_application(task_names):
    """Building the command takes longer than most runs of it, so each set of tasks gets one."""
    return typer.main.get_command(application())


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, in a scratch folder. Gives status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("crosshead"), "propagate", True)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    monkeypatch.setattr("crosshead.cli.application", lambda: built_application(tuple(TASKS)))

    def run(*arguments, stdin=b""):
        monkeypatch.setattr("sys.argv", ["crosshead", *map(str, arguments)])
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        status, (output, errors) = stopped.value.code, capsys.readouterr()
        return (1, output, errors + status) if isinstance(status, str) else (status, output, errors)

    yield run
    logging.getLogger("crosshead").setLevel(logging.NOTSET)


@pytest.fixture(scope="module")
def browser():
    """Debian's Chromium, which `make browser` installs. Its headless shell costs half as much."""
    path = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if not path and not os.environ.get("CI"):
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=BROWSER_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def context(browser):
    """A window whose every tab fails the test on an error in its console."""
    errors = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        context.set_default_timeout(BROWSER_MILLISECONDS)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("console", lambda line: line.type == "error" and errors.append(line.text))
        context.expected_errors = []
        yield context
    # The browser itself reports each reply that refuses, which some tests bring about.
    expected = ["responded with a status of 4", *context.expected_errors]
    assert [error for error in errors if not any(one in str(error) for one in expected)] == []


@pytest.fixture(scope="session")
def tiny_classifier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    torch.manual_seed(0)
    labels = {"id2label": {0: "ham", 1: "spam"}}
    tiny.write(folder, "bert", crosshead.nn.SequenceClassifier, **labels)
    return folder


@pytest.fixture(scope="session")
def tiny_embedder(tmp_path_factory):
    return tiny.write_embedder(tmp_path_factory.mktemp("embedder"))


@pytest.fixture(scope="session")
def tiny_chat(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    tiny.write_chat_model(folder, max_position_embeddings=1024)
    return folder


def pytest_configure(config):
    config.option.loadscopereorder = False  # or xdist would start the files with the most tests


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The imports make millions of objects that last, which no search for cycles need look at."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_sessionfinish():
    """pytest ends with five searches for cycles, and a worker that takes 5 s is sent SIGINT."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests go to one process. So do all the server's, which share a slow fixture."""
    items.sort(key=lambda item: [not item.nodeid.startswith(one) for one in SLOWEST])
    for item in items:
        group = "server" if item.path.parent.name == "server" else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))
