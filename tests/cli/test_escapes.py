"""The command reads escapes in the flags that declare them."""

import pytest

import crosshead

from .. import published


@pytest.mark.parametrize("task", ["generate", "chat"])
def test_what_reaches_the_library(task, command, monkeypatch):
    given = {}

    def load(**options):
        given.update(options)
        raise crosshead.CrossheadError("That is far enough.")

    monkeypatch.setattr(crosshead, "load", load)
    stops = {r"\r\n\t": "\r\n\t", r"\\n": r"\n", r"é。\d\u00e9": r"é。\d\u00e9", "a\\": "a\\"}
    command(task, "Hi", "--model", r"a\name", *(part for one in stops for part in ("--stop", one)))
    assert (given["stop"], given["model"]) == (list(stops.values()), r"a\name")


def test_generation_stops_at_the_end_of_a_line(command):
    flags = "--model", published.GPT2, "--temperature", "0", "--max-new-tokens", "12"
    output = command("generate", "1. Red\n2. Green\n3.", *flags, "--stop", r"\n")[1]
    assert output.strip()
    assert output.index("\n") == len(output) - 1
