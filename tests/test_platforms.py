"""Windows' and macOS's rules, imposed on Linux."""

import asyncio
import errno
import io
import json
import logging
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import AsyncMock

import numpy
import psutil
import pytest
import torch

import crosshead
from crosshead import CrossheadError
from crosshead.checkpoints.sentence_modules import listed_modules
from crosshead.cli import console, journal
from crosshead.data.draft import Draft
from crosshead.runtime import cache_folder, settings
from crosshead.runtime.cache_file import map_blocks, write_blocks
from crosshead.server.event_loop import next_client
from crosshead.text import template_sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it imitates the other systems")

ROWS = "text,label\n" + "".join(f"film {at},{('ham', 'spam')[at % 2]}\n" for at in range(20))
ENDLESS = "{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}"


def is_in_use(path):
    """Whether this process has the file open or mapped, or any file in the folder."""
    own = os.path.realpath(path)
    used = [line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
    used += [file.path for file in psutil.Process().open_files()]
    return any(one == own or one.startswith(f"{own}/") for one in used)


@pytest.fixture
def sharing_rules(monkeypatch):
    """What is in use cannot be moved, replaced or deleted, and no folder can be replaced."""

    def guarded(call):
        def guard(*paths, dir_fd=None):
            if dir_fd is not None:
                paths = [os.path.join(os.readlink(f"/proc/self/fd/{dir_fd}"), *paths)]
            if any(map(is_in_use, paths)) or any(map(os.path.isdir, paths[1:])):
                raise PermissionError(errno.EACCES, "Access is denied", os.fspath(paths[0]))
            return call(*paths)

        return guard

    for name in ("rename", "replace", "unlink", "remove"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


@pytest.fixture
def cache(monkeypatch, tmp_path):
    (folder := tmp_path / "cache").mkdir()
    monkeypatch.setenv(cache_folder.SETTING, str(folder))
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("words", [["classify", "--input"], ["evaluate", "classify"]])
def test_an_output_that_is_open_elsewhere_loses_nothing(
    words, sharing_rules, command, tiny_classifier, tmp_path
):
    Path("in.csv").write_text(ROWS)
    arguments = [*words, "in.csv", "--model", tiny_classifier, "--output", "out.csv"]
    assert command(*arguments)[0] == 0
    expected = Path("out.csv").read_bytes()
    Path("out.csv").write_text("old")
    with open("out.csv"):
        status, _, errors = command(*arguments)
    assert status == 1
    assert f"the whole output is in {tmp_path / 'out.new.csv'}" in errors
    assert Path("out.new.csv").read_bytes() == expected
    assert Path("out.csv").read_text() == "old"
    assert not Path("out.csv.unfinished").exists()


def test_a_folder_of_parts_takes_the_place_of_an_empty_one(sharing_rules, tmp_path):
    (tmp_path / "out").mkdir()
    draft = Draft(tmp_path / "out", is_folder=True)
    (draft.path / "1.csv").write_text("new")
    draft.finish()
    draft.discard()
    assert contents(tmp_path) == {tmp_path / "out": False, tmp_path / "out" / "1.csv": b"new"}


def test_saving_over_a_model_whose_file_is_open(sharing_rules, tiny_classifier, tmp_path):
    crosshead.save(*crosshead.load_model(tiny_classifier), tmp_path)
    model, tokenizer = crosshead.load_model(tmp_path)
    before = contents(tmp_path)
    torch.nn.init.normal_(next(model.parameters()))
    with (tmp_path / "model.safetensors").open(), pytest.raises(CrossheadError, match="close any"):
        crosshead.save(model, tokenizer, tmp_path, overwrite=True)
    assert contents(tmp_path) == before
    crosshead.save(model, tokenizer, tmp_path, overwrite=True)
    assert contents(tmp_path).keys() == before.keys()
    assert next(crosshead.load_model(tmp_path)[0].parameters()).equal(next(model.parameters()))


def test_training_on_a_coarse_clock_over_a_model_in_use(
    sharing_rules, tiny_classifier, tmp_path, monkeypatch
):
    (data := tmp_path / "in.csv").write_text(ROWS)
    crosshead.save(*crosshead.load_model(tiny_classifier), out := tmp_path / "model")
    (out / "README.md").write_text("old")
    monkeypatch.setattr("time.monotonic", lambda: 1.0)
    given = {"model": tiny_classifier, "freeze": False, "steps": 2}
    with (out / "README.md").open(), pytest.raises(CrossheadError, match=r"Close any.*resume"):
        crosshead.train("classify", data, out, overwrite=True, **given)
    assert crosshead.load(out)("film") == crosshead.load(tiny_classifier)("film")
    assert crosshead.train("classify", data, out, resume=True).steps == 2
    assert all(path.is_file() for path in out.iterdir())


def test_the_cache_of_vectors_follows_its_corpus(
    sharing_rules, cache, tiny_embedder, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "crosshead")
    corpus = tmp_path / "corpus.csv"
    for texts in ("one", "one\ntwo", "one\ntwo"):
        corpus.write_text(f"text\n{texts}\n")
        crosshead.search("one", corpus, model=tiny_embedder)
    readings = [one for one in caplog.messages if one.startswith("Reading")]
    assert readings == ["Reading 1 new of 1 passages.", "Reading 1 new of 2 passages."]


@pytest.mark.parametrize("clears", [True, False])
def test_a_mapped_file_does_not_keep_others_in_the_cache(
    clears, sharing_rules, cache, command, monkeypatch
):
    paths = [cache / f"{name}{cache_folder.SUFFIX}" for name in "abc"]
    for path in paths:
        write_blocks(path, {"block": numpy.ones(64, numpy.uint8)})
    mapped = map_blocks(paths[1])
    if clears:
        assert f"{paths[1].name} cannot be removed" in command("cache", "--clear")[2]
    else:
        monkeypatch.setattr(cache_folder, "MAX_BYTES", 64)
        cache_folder.make_room(cache, 64)
    assert list(cache.iterdir()) == [paths[1]]
    assert mapped["block"].all()


def test_finder_and_office_do_not_change_a_runs_input(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "CLUTTER", (".DS_Store", "~$"))
    (tmp_path / "a.docx").write_text("text")
    before = journal.digest(tmp_path)
    for name in (".DS_Store", "~$a.docx"):
        (tmp_path / name).touch()
    assert journal.digest(tmp_path) == before


@pytest.mark.parametrize("path", ["..\\other", "C:\\other", "C:other", "../other"])
def test_a_module_stays_in_its_models_folder(path, tmp_path):
    (tmp_path / "modules.json").write_text(json.dumps([{"type": "Dense", "path": path}]))
    with pytest.raises(CrossheadError, match="own subfolders"):
        listed_modules(tmp_path)


def test_standard_output_has_the_same_bytes_on_any_console(monkeypatch):
    stream = io.TextIOWrapper(written := io.BytesIO(), "cp437", newline="\r\n")
    monkeypatch.setattr("sys.stdout", stream)
    monkeypatch.setattr("sys.stderr", None)
    console.prepare_streams()
    print("日本\r\né", flush=True)
    assert written.getvalue() == "日本\r\né\n".encode()


def test_an_invalid_argument_is_a_broken_pipe():
    descriptor = os.eventfd(0)  # which gives EINVAL for a short write
    with console.WindowsPipe(descriptor, "w") as pipe, pytest.raises(BrokenPipeError):
        pipe.write(b"text")


def test_the_server_accepts_past_clients_that_have_reset():
    deleted = OSError(errno.EINVAL, "The specified network name is no longer available")
    accept = AsyncMock(side_effect=[deleted, ConnectionResetError(), "client", OSError("closed")])
    with socket.socket() as listener:
        assert asyncio.run(next_client(accept, listener)) == "client"
    with pytest.raises(OSError, match="closed"):
        asyncio.run(next_client(accept, listener))


@pytest.fixture
def sandbox_without_posix(tmp_path, monkeypatch):
    """Its worker has no limits or alarms, and is started by a launcher, as in Windows' venv."""
    (tmp_path / "sitecustomize.py").write_text(
        "import jinja2, signal, sys\nsys.platform = 'darwin'\n"
        "sys.modules['resource'] = None\ndel signal.alarm\n"
    )
    (launcher := tmp_path / "python").write_text(
        f'#!/bin/sh\nexec 2>/dev/null\nPYTHONPATH="{tmp_path}" "{sys.executable}" "$@"\nexit\n'
    )
    launcher.chmod(0o755)
    monkeypatch.setattr("sys.executable", str(launcher))
    sandbox = template_sandbox.Sandbox()
    yield sandbox
    with suppress(psutil.Error):
        sandbox._renderer.kill()
    sandbox._stop()


def test_a_templates_memory_is_limited_without_rlimit(sandbox_without_posix, monkeypatch):
    monkeypatch.setattr(template_sandbox, "MAX_BYTES", 100 * 2**20)
    monkeypatch.setattr(template_sandbox, "SECONDS", 600)
    with pytest.raises(CrossheadError, match="or of memory"):
        sandbox_without_posix.render("{% set held = text * 150000000 %}" + ENDLESS, {"text": "a"})
    assert sandbox_without_posix.render("{{ text }}\r\n.", {"text": "日本"}) == "日本\n."


def test_a_runaway_template_ends_with_no_parent_to_watch_it(sandbox_without_posix, monkeypatch):
    monkeypatch.setattr(template_sandbox, "SECONDS", 0)
    monkeypatch.setattr(template_sandbox, "watch", lambda *arguments: None)
    with pytest.raises(CrossheadError, match="was stopped"):
        sandbox_without_posix.render("{{ base ** (base ** base) }}", {"base": 9})  # holds the GIL


WITHOUT_POSIX = """
import importlib, mmap, os, pkgutil, re, signal, sys
import filelock, psutil, torch, uvicorn  # which choose their own ways by the system's name

sys.modules.update(dict.fromkeys(["fcntl", "pwd", "readline", "resource", "termios", "ray"]))
del os.fork, os.register_at_fork, os.sched_getaffinity, mmap.MADV_HUGEPAGE
del signal.alarm, signal.SIGALRM, signal.SIGHUP, signal.SIGKILL, signal.SIGPIPE
signal.SIGBREAK = signal.SIGUSR1
import crosshead
from crosshead.cli import main
from crosshead.training.run.interruptions import deferred_interrupts

for module in pkgutil.walk_packages(crosshead.__path__, "crosshead.", onerror=str):
    if not re.search(r"[.]ray|__main__", module.name):
        importlib.import_module(module.name)
try:
    with deferred_interrupts():
        signal.raise_signal(signal.SIGBREAK)
        print("The step ends.")
except KeyboardInterrupt:
    main()
"""


def test_the_command_runs_without_posix(tiny_classifier, tmp_path):
    (tmp_path / "in.csv").write_text(ROWS)
    arguments = ["classify", "--model", tiny_classifier, "--input", "in.csv", "--output", "out.csv"]
    program = [sys.executable, "-c", WITHOUT_POSIX, *arguments]
    assert subprocess.check_output(program, cwd=tmp_path) == b"The step ends.\n"
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 21


def test_apples_gpu_is_refused_by_name_where_there_is_none(command, tiny_classifier):
    errors = command("classify", "text", "--model", tiny_classifier, "--device", "mps")[2]
    assert "mps, Apple's GPU, cannot be used here. Use --device cpu." in errors


def test_apples_gpu_is_said_to_be_untested_where_there_is_one(monkeypatch, caplog):
    monkeypatch.setattr(settings, "usable_device", torch.device)
    assert settings.Runtime(device="mps").precision == "float32"
    assert caplog.messages == ["Apple's GPU is untested. If it fails, use device='cpu'."]
