"""Downloads, against a small hub on loopback."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import crosshead
from crosshead.nn import SequenceClassifier

from .. import tiny

COMMIT = "a" * 40
LOCATE = """
import sys
from crosshead import CrossheadError
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.checkpoints.hub import locate
for name in sys.argv[1:]:
    try:
        if name.startswith("modules of "):
            Checkpoint(name := name.split()[-1]).sentence_modules()
        print(*sorted(path.name for path in locate(name).iterdir()))
    except CrossheadError as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        self.server.paths.append(self.path)
        parts = self.path.partition("?")[0].removeprefix("/api/models").split("/")
        parts += ["revision", "main"]  # what a request for a model's description leaves out
        folder, status, body, headers = self.server.root / parts[2], 200, b"", {}
        if not folder.exists():
            status, headers = 401, {"X-Error-Code": "RepoNotFound"}
        elif parts[4] not in ("main", "v1", COMMIT):
            status, headers = 404, {"X-Error-Code": "RevisionNotFound"}
        elif parts[3] == "revision":
            files = [{"rfilename": one.name} for one in folder.iterdir()]
            body = json.dumps({"id": parts[2], "sha": COMMIT, "siblings": files}).encode()
        else:
            body = (folder / parts[5]).read_bytes()
            headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(body).hexdigest()}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    tiny.write(tmp_path / "hub/tiny", "bert", SequenceClassifier)
    for name in ("pytorch_model.bin", "tf_model.h5", "vocab.txt", "README.md"):
        (tmp_path / "hub/tiny" / name).write_text("not needed")
    tiny.write(tmp_path / "hub/mamba", "bert")
    tiny.edit(tmp_path / "hub/mamba/config.json", model_type="mamba")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.root, server.paths = tmp_path / "hub", []
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def locate(*names):
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}
        settings |= {"HF_HOME": str(tmp_path / "home"), "HF_HUB_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-c", LOCATE, *names]
        return subprocess.check_output(command, env=os.environ | settings, text=True).splitlines()

    server.locate = locate
    yield server
    server.shutdown()
    server.server_close()


def test_only_what_is_needed_is_downloaded_and_only_once(hub):
    needed = "config.json model.safetensors tokenizer.json"
    names = "me/tiny", "me/tiny@v1", "me/tiny@v9", "me/absent", "me/mamba", "not a name"
    found, tagged, revision, absent, mamba, nonsense = hub.locate(*names)
    assert found == tagged == needed
    assert "does not have the revision" in revision
    assert "no such model" in absent
    assert "'mamba' model" in mamba
    assert not [path for path in hub.paths if "mamba" in path and "safetensors" in path]
    assert "neither a folder nor a hub name" in nonsense

    hub.paths.clear()
    assert hub.locate("me/tiny", "me/tiny@v1", f"me/tiny@{COMMIT}") == [needed] * 3
    assert hub.paths == []


def test_with_no_network_a_name_keeps_its_commit_and_a_gap_is_no_absence(hub, tmp_path):
    (needed,) = hub.locate("me/tiny")
    model = tmp_path / "cache/models--me--tiny"
    next(model.glob(".crosshead/*.1")).unlink()  # as if another program had fetched it
    shutil.copytree(model, marked := model.with_name("models--me--marked"))
    (absent := marked / ".no_exist" / COMMIT).mkdir(parents=True, exist_ok=True)
    (absent / "modules.json").touch()
    shutil.copytree(model / "snapshots" / COMMIT, newer := model / "snapshots" / ("b" * 40))
    (newer / "newer").touch()
    (model / "refs/main").write_text(newer.name)
    hub.shutdown()
    hub.server_close()
    names = "me/tiny", "me/other", "modules of me/tiny", "modules of me/marked"
    cached, other, unsure, sure = hub.locate(*names)
    assert cached == sure == needed
    assert "Connect to the network" in other
    assert "the cache lacks modules.json" in unsure


@pytest.mark.parametrize(
    ("model", "message"), [("./absent", "no folder"), (__file__, "is a file"), (7, "not as 7")]
)
def test_what_is_no_model_is_not_looked_for_on_the_hub(model, message):
    with pytest.raises(crosshead.CrossheadError, match=message):
        crosshead.load(model)
