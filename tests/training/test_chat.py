"""`train chat`: the forms that conversations come in, and a loss on the replies alone."""

import json

import pytest
import torch

import crosshead
from crosshead import CrossheadError
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.runtime import kernels
from crosshead.runtime.training_kernels import use_training_kernels
from crosshead.training.data.corpus import read_files
from crosshead.training.objectives import OBJECTIVES
from crosshead.training.run.settings import settings_of

from .. import tiny
from . import toys

PAIRS = list(zip(toys.ANIMALS, toys.COLOURS, strict=True))


def turns(*contents, system=None):
    roles = ("user", "assistant") * len(contents)
    listed = [{"role": role, "content": one} for role, one in zip(roles, contents, strict=False)]
    return [{"role": "system", "content": system}] * bool(system) + listed


def chats(path, make=lambda animal, colour: {"messages": turns(animal, colour)}, copies=2):
    return toys.records(path, [make(*pair) for pair in PAIRS * copies])


def units_of(data, model, **settings):
    objective = OBJECTIVES["chat"](settings_of(settings))
    checkpoint = Checkpoint(model)
    objective.attach(checkpoint, checkpoint.tokenizer(), torch.device("cpu"))
    return objective, objective.all_units(read_files("chat", data, objective.settings)[0])


def written(ids):
    return tiny.letters().decode(ids.tolist(), skip_special_tokens=False)


def test_only_the_replies_and_their_ends_are_scored(tmp_path, tiny_chat):
    messages = turns("Hi <2>", "Hello", "Why?", "So.", "Unanswered", system="Be brief")
    _, (first, *_) = units_of(
        chats(tmp_path / "a.jsonl", lambda *_: {"messages": messages}), tiny_chat
    )
    assert written(first.targets) == "Hello<2>So.<2>"
    assert written(first.ids).endswith("<1>assistant:Hello<2><1>user:Why?<2><1>assistant:So.")
    assert first.ids[first.wanted[:-1] + 1].tolist() == first.targets[:-1].tolist()
    assert first.ids.tolist().count(2) == 4  # the user's own <2> is only text


def test_a_template_that_rewrites_earlier_turns_gets_a_sequence_for_each_reply(tmp_path):
    forgetful = tiny.CHAT_TEMPLATE.replace(
        "message.content", "message.content if loop.last or message.role == 'user' else '-'"
    )
    tiny.write_chat_model(tmp_path / "base", template=forgetful)
    data = chats(tmp_path / "a.jsonl", lambda *_: {"messages": turns("a", "b", "c", "d")})
    _, (first, second, *_) = units_of(data, tmp_path / "base")
    assert [written(one.targets) for one in (first, second)] == ["b<2>", "d<2>"]
    assert "assistant:-<2>" in written(second.ids)


@pytest.mark.parametrize(
    "make",
    [
        lambda a, b: {
            "conversations": [{"from": "human", "value": a}, {"from": "gpt", "value": b}]
        },
        lambda a, b: {"messages": [{**one, "name": None} for one in turns(a, b)]},
        lambda a, b: {"messages": json.dumps(turns(a, b))},
        lambda a, b: {"prompt": a, "completion": b},
        lambda a, b: {"instruction": a, "input": "", "output": b},
        lambda a, b: {"Question": a, "Answer": b},
    ],
)
def test_every_form_gives_the_same_sequences(tmp_path, tiny_chat, make):
    files = chats(tmp_path / "a.jsonl", make), chats(tmp_path / "b.jsonl")
    one, other = ([written(unit.ids) for unit in units_of(file, tiny_chat)[1]] for file in files)
    assert one == other


@pytest.mark.parametrize("kind", ["llama", "mistral", "gpt2"])
@pytest.mark.parametrize("fast", [False, True])
def test_a_shared_beginning_changes_no_gradient(tmp_path, kind, fast):
    theirs = tiny.write_chat_model(tmp_path / "base", kind)
    data = chats(tmp_path / "a.jsonl", lambda a, b: {"messages": turns(a, b, system="Name it")})
    objective, units = units_of(data, tmp_path / "base")
    model = crosshead.load_model(tmp_path / "base")[0]
    if fast and kernels.instruction_set():
        use_training_kernels(model, kernels.engine(kernels.instruction_set(), 1))
    objective.ready(model.eval())
    assert objective.added_tokens(*units[:2]) < units[1].size - len("Name it")
    objective.loss(objective.outputs(model, units), objective.targets(units), 0.0, 1.0).backward()
    for one in units:
        logits = theirs(torch.tensor(one.ids)[None].long()).logits[0, one.wanted]
        torch.nn.functional.cross_entropy(
            logits, torch.tensor(one.targets).long(), reduction="sum"
        ).backward()
    ours, expected = model.body.embeddings.tokens.weight, theirs.get_input_embeddings().weight
    torch.testing.assert_close(ours.grad, expected.grad, atol=1e-3, rtol=1e-3)


def test_it_learns_to_reply_and_to_stop(tmp_path, out):
    tiny.write_chat_model(tmp_path / "base", spread=0.05)
    data = chats(tmp_path / "a.jsonl", copies=4)
    settings = {"steps": 200, "learning_rate": 0.01, "batch_tokens": 128, "threads": 1}
    training = crosshead.train("chat", data, out, model=tmp_path / "base", **settings)
    assert training.scores["perplexity"] < 1.2
    reply = crosshead.load(out)("owl", temperature=0)
    assert (reply.text, reply.finish_reason) == ("green", "stop")
    assert crosshead.evaluate("chat", data, out)["exact_match"] == 100


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            {"messages": [{"role": "robot", "content": "a"}]},
            "line 1: Message 1 has the role 'robot'",
        ),
        ({"messages": turns("no reply")}, "No row"),
        ({"text": "Hello there, my friend."}, "reply, or a list of messages"),
    ],
)
def test_bad_conversations(tmp_path, out, tiny_chat, row, message):
    with pytest.raises(CrossheadError, match=message):
        crosshead.train("chat", chats(tmp_path / "a.jsonl", lambda *_: row), out, model=tiny_chat)


def test_a_model_without_a_template_is_refused(tmp_path, out, tiny_classifier):
    with pytest.raises(CrossheadError, match="no chat template"):
        crosshead.train("chat", chats(tmp_path / "a.jsonl"), out, model=tiny_classifier)


def test_messages_in_a_cell_keep_their_emoji_and_need_no_system_text(tmp_path):
    turns = [("system", ""), ("user", "Why? \N{GRINNING FACE}"), ("assistant", "So.")]
    cell = json.dumps([{"role": role, "content": text, "name": None} for role, text in turns])
    data = toys.table(tmp_path / "a.csv", ("id", "messages"), [(at, cell) for at in range(8)])
    split = read_files("chat", data, settings_of({}))[0]
    assert [one.input for one in split.examples] == [(turns[1][1],)] * 8
