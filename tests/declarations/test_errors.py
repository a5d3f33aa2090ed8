"""Errors carry their options as data, and each front end spells those its own way."""

import ast
import pickle
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import crosshead
from crosshead.cli.flags import spell
from crosshead.declarations.shared import ColumnNames
from crosshead.errors import InputError, Message, OptionError
from crosshead.options import File, Option, Strings

SOURCE = Path(crosshead.__file__).parent
TREES = {path: ast.parse(path.read_text()) for path in SOURCE.rglob("*.py")}


def test_each_front_end_has_its_own_spelling(translate, command):
    with pytest.raises(crosshead.CrossheadError, match=r"Say which with target=\.") as raised:
        translate("Hello.")
    assert raised.value.options == ["target", "prefix"]
    assert "Say which with --to." in command("translate", "Hello.")[2]
    assert "--beams is a whole number" in command("translate", "Hello.", "--beams", 0)[2]


def test_an_option_may_come_with_its_value():
    message = Message("{freeze:False}, {resume:True}, {whole:False}, {minutes:10}, {format:'tsv'}")
    assert str(message) == "freeze=False, resume=True, whole=False, minutes=10, format='tsv'"
    assert message.spelled(spell) == "--no-freeze, --resume, --lines, --minutes 10, --format tsv"


@given(st.text() | st.sampled_from(["{target}", "{", "{0}", "target=", "--to", "%s"]))
def test_users_text_stays_text_through_wrapping_and_pickling(text):
    error = OptionError("{} needs {target}.", text)
    for one in (error, error.at(text), InputError(0, error)):
        copy = pickle.loads(pickle.dumps(one))
        assert (type(copy), str(copy), copy.options) == (type(one), str(one), ["target"])
        assert copy.message.spelled(spell).endswith(f"{text} needs --to.")
    assert crosshead.CrossheadError(text).args == (text,)


def test_only_the_front_ends_write_flags():
    own = ("cli", "declarations", "server")
    written = {
        (path.name, flag)
        for path, tree in TREES.items()
        if path.relative_to(SOURCE).parts[0] not in own
        for docstrings in [{one.value for one in ast.walk(tree) if isinstance(one, ast.Expr)}]
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node not in docstrings
        for flag in re.findall(r"(?<![\w!-])--[a-z]+", str(node.value))
    }
    # The model card shows a whole command.
    assert written == {("card.py", "--model"), ("card.py", "--input")}


def test_every_template_is_a_literal_that_mentions_real_options(command):
    """A mistake in a template would otherwise show only when its error is raised."""
    shown = "".join(command(name, "--help")[1] for name in ("answer", "train", "view", "evaluate"))
    shown += "".join(command(name, "--help")[1] for name in ("translate", "chat", "extract", "tag"))
    shown += command("search", "--help")[1]
    calls = [
        (node.args[place], node.args[place + 1 :])
        for path, tree in TREES.items()
        if path.name != "errors.py"
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        for name in [ast.unparse(node.func)]
        if name in ("Message", "OptionError", "Diverged") or name.endswith(".error_at")
        for place in [int(name.endswith(".error_at"))]
        if ast.unparse(node.args[place]) != "template"
    ]
    assert len(calls) > 50
    for template, values in calls:
        assert isinstance(template, ast.Constant), ast.unparse(template)
        for part in Message(template.value, *[1] * 9).parts:
            assert isinstance(part, str) or spell(part).split()[0] in shown, template.value
        counts = [
            len(getattr(one.value, "elts", [0] * 99)) if isinstance(one, ast.Starred) else 1
            for one in values
        ]
        wanted = len(re.findall(r"(?<!\{)\{[!:}]", template.value))
        assert sum(counts) == wanted or sum(counts) >= 99, template.value


@pytest.mark.parametrize(
    ("declared", "value", "checked"),
    [
        ({"annotation": float | None, "limits": (0, 1)}, 1, 1.0),
        ({"annotation": str | None, "choices": ("one_label",)}, "One-Label", "one_label"),
        ({"annotation": bool | None, "choices": (True, False, "never")}, "false", False),
        ({"annotation": bool | None, "choices": (True, False, "never")}, 1, True),
        ({"annotation": File | None}, Path("a"), "a"),
        ({"annotation": Strings | None}, "a,b", ["a,b"]),
        ({"annotation": Strings | None, "separator": ","}, "a, b,,a", ["a", "b"]),
        ({"annotation": ColumnNames | None}, (2, "b"), ["2", "b"]),
    ],
)
def test_a_value_comes_out_in_its_plain_form(declared, value, checked):
    result = Option("", **declared).check(value)
    assert (result, type(result)) == (checked, type(checked))


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        *(({"limits": (1, 9)}, one) for one in (0, 10, True, 1.5, "1", [1])),
        ({"annotation": float | None, "limits": (0, 1)}, float("nan")),
        ({"annotation": bool | None}, "yes"),
        ({"annotation": str | None}, b"bytes"),
        ({"annotation": Strings | None}, ["a", ["b"]]),
        ({"annotation": Strings | None, "limits": (0, 1)}, ["a", "b"]),
        ({"annotation": Strings | None, "characters": (1, 9)}, ""),
    ],
)
def test_a_wrong_value_names_its_option(declared, value):
    with pytest.raises(crosshead.CrossheadError) as raised:
        Option("", name="size", **declared).check(value)
    assert raised.value.options == ["size"]
