"""A task that is declared in one file and registered in one line works everywhere."""

import csv
import json

import pytest

import crosshead
from crosshead import declarations

from ..server.running import Server
from . import toy_task

TEXT = "abcdefg"
SERVE = f"""
import crosshead.cli, crosshead.declarations, {toy_task.__name__} as toy
crosshead.declarations.register(toy.LOUDEST)
crosshead.cli.main()
"""


@pytest.fixture(autouse=True)
def _registered():
    declarations.register(toy_task.LOUDEST)
    yield
    del declarations.TASKS["loudest"]


@pytest.fixture
def loudest(tiny_classifier):
    return crosshead.load(tiny_classifier, task="loudest")


def test_from_python(tiny_classifier):
    body, tokenizer = crosshead.load_body(tiny_classifier)
    order = body(tokenizer(TEXT).ids)[0].norm(dim=1).argsort(descending=True)
    task = crosshead.load(tiny_classifier, task="loudest", precision="float32")
    assert task(TEXT, count=4).tokens == [TEXT[at] for at in order[:4]]
    assert [len(one.tokens) for one in task([TEXT, "xyz"])] == [2, 2]
    assert "count: How many tokens to list. (default 2; from 1 to 9)" in task.__call__.__doc__
    with pytest.raises(crosshead.CrossheadError, match=r"'a' is too short\. Lower count=\."):
        task("a")


def test_from_the_command(command, loudest, tiny_classifier, tmp_path):
    run = ("loudest", "--model", tiny_classifier)
    expected = loudest(TEXT, count=3).tokens
    assert command(*run, TEXT, "--count", 3) == (0, " ".join(expected) + "\n", "")
    (tmp_path / "in.csv").write_text(f"id,text\n1,{TEXT}\n")
    assert command(*run, "--input", "in.csv", "--output", "out.csv", "--count", 3)[0] == 0
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert json.loads(row["predicted_tokens"]) == expected
    assert "'a' is too short. Lower --count." in command(*run, "a")[2]
    assert "How many tokens to list." in command("loudest", "--help")[1]


def test_from_the_server(loudest, tiny_classifier):
    with Server([f"tiny={tiny_classifier}"], program=("-c", SERVE)) as server:
        reply = server.post("tiny/loudest", TEXT, top_n=3).json()
        assert reply == vars(loudest(TEXT, count=3))
        error = server.post("tiny/loudest", "a").json()["error"]
        assert error == "inputs[0]: 'a' is too short. Lower top_n."
        assert server.post("tiny/loudest", TEXT, top_n=10).status_code == 422
        schemas = server.http.get("/openapi.json").json()["components"]["schemas"]
        assert schemas["LoudestParameters"]["properties"]["top_n"]["default"] == 2
