"""Every declared option is in Python, the command and HTTP, unless its declaration says why not."""

import inspect
import json
import pydoc
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path

import pytest

import crosshead
from crosshead.cli.flags import flag_of
from crosshead.declarations import TASKS, TaskOptions
from crosshead.declarations.training import TrainOptions
from crosshead.options import options_of
from crosshead.server.limits import Limits
from crosshead.server.protocol import exchange_for

OPTIONS = [(task, one) for task in TASKS.values() for one in options_of(task.options).values()]
each_option = pytest.mark.parametrize(("task", "option"), OPTIONS, ids=lambda one: one.name)


class CalledError(Exception):
    """Carries the options that reached the library."""


def stop_at(monkeypatch, function):
    def called(*arguments, **options):
        raise CalledError({name: one for name, one in options.items() if one is not None})

    monkeypatch.setattr(crosshead, function, called)


def sample(option):
    """A value that the option takes, and that is not its default."""
    kind = option.types[0]
    if option.choices:
        return option.choices[-1]
    if option.name == "glossary":
        return {"cart": "Warenkorb"} if kind is Mapping else "terms.csv"
    if kind is Mapping:
        return {"type": "object", "properties": {"name": {"type": "string"}}}
    if kind is bool:
        return not option.default
    if kind in (int, float):
        return kind(min(option.limits[0] + 6, option.limits[1]))
    return ["On {}."] if Sequence in option.types else "On {}."


def as_flags(option, value):
    on, _, off = flag_of(option).partition("/")
    if isinstance(value, Mapping):
        Path("schema.json").write_text(json.dumps(value))
        return [on, "schema.json"]
    if isinstance(value, bool):
        return [on if value else off]
    return [on, value[0] if isinstance(value, list) else value]


def flat(text):
    return " ".join(text.replace("|", "").split())


@each_option
def test_python_shows_and_explains_it(task, option):
    for method in ("__call__", "iterate", *["stream"] * task.streams):
        function = getattr(task.task_class, method)
        assert inspect.signature(function).parameters[option.name].default == option.default
        assert flat(f"{option.name}: {option.meaning}") in flat(function.__doc__)
    assert option.name in options_of(TaskOptions)  # or an editor would not offer it for `load`


@each_option
def test_its_flag_reaches_the_library(task, option, command, monkeypatch):
    shown = flat(command(task.name, "--help")[1])
    if "command" in option.absent:
        assert option.absent["command"]
        assert flag_of(option).partition("/")[0] not in shown
        return
    assert "".join(flat(option.meaning).split()) in "".join(shown.split())
    stop_at(monkeypatch, "load")
    Path("terms.csv").write_text("cart,Warenkorb")
    context = ["--context", "Text."] if task.inputs.context else []
    needed = {"fields"} if task.name == "extract" and option.name == "max_new_tokens" else set()
    context += [part for name in needed for part in (f"--{name}", "name")]
    with pytest.raises(CalledError) as called:
        command(task.name, "Text.", *context, *as_flags(option, sample(option)))
    (given,) = called.value.args
    assert given.keys() == {"task", option.name, *needed}
    assert option.check(given[option.name]) == sample(option)


@each_option
def test_its_parameter_reaches_the_library(task, option):
    exchange, name = exchange_for(task), option.http.get("name", option.name)
    model, served = exchange.schema(task, Limits())
    if "http" in option.absent:
        assert option.absent["http"]
        assert option.name not in served
        return
    schema, beside = model.model_json_schema(), option.name in exchange.beside_inputs
    described = schema if beside else schema["$defs"][f"{task.name.title()}Parameters"]
    assert described["properties"][name]["description"] == option.meaning

    value = sample(served[option.name])
    inputs = {"question": "a", "context": "b"} if task.inputs.context else "A [MASK]."
    body = {"inputs": inputs, **({name: value} if beside else {"parameters": {name: value}})}
    loaded = task.task_class.__new__(task.task_class)
    loaded.defaults, loaded.model = {}, crosshead.nn.SequenceClassifier(small_encoder(), 2)
    given = exchange(json.dumps(body), loaded, Limits()).options[option.name]
    if option.name == "keep":  # it arrives compiled
        given = [match[0] for match in given.finditer("Not On {}.")]
    assert given == value


def small_encoder():
    return crosshead.nn.Encoder(crosshead.nn.Config(vocab_size=4, width=4, heads=1, layers=1))


@pytest.mark.parametrize("option", options_of(TrainOptions).values(), ids=lambda one: one.name)
def test_a_setting_of_train_is_in_python_and_the_command(option, command, monkeypatch):
    assert option.name in inspect.signature(crosshead.train).parameters
    assert f"{option.name}: {option.meaning}" in flat(crosshead.train.__doc__)
    stop_at(monkeypatch, "train")
    with pytest.raises(CalledError) as called:
        command("train", "tag", "data", "--out", "out", *as_flags(option, sample(option)))
    assert called.value.args == ({option.name: sample(option)},)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_help_explains_each_field_of_the_result(task):
    assert task.task_class is getattr(crosshead, task.task_class.__name__)
    explained = task.task_class.__call__.__doc__.partition("The result of")[2]
    for field in fields(task.result):
        assert re.search(rf"\b{field.name}\b", explained)
    assert flat(explained) in flat(pydoc.render_doc(task.task_class, renderer=pydoc.plaintext))


@pytest.mark.parametrize("name", crosshead.__all__)
def test_everything_public_has_a_docstring(name):
    public = getattr(crosshead, name)
    members = vars(public).items() if inspect.isclass(public) else ()
    methods = [one for key, one in members if inspect.isfunction(one) and key[0] != "_"]
    assert [one for one in (public, *methods) if not inspect.getdoc(one)] == []
    assert not public.__doc__.startswith(f"{name}(")  # which a dataclass makes up for itself
