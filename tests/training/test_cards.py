"""Every trained folder opens elsewhere: the lines on its card give Crosshead's predictions."""

import json
import re

import pytest
import torch

import crosshead
from crosshead.nn import LanguageModel

from .. import tiny
from . import toys
from .test_chat import chats
from .test_families import write_translator

TEXT, QUESTION, SECOND = "the old cat is red", "Your question?", "The second text."
STEPS = {"steps": 2, "batch_tokens": 128, "learning_rate": 0.01, "threads": 1}
JOBS = {
    "classify": (toys.classes, "a.csv"),
    "tag": (toys.tags, "a.conll"),
    "answer": (toys.questions, "a.csv"),
    "fill": (toys.sayings, "a.txt"),
    "generate": (toys.sayings, "a.txt"),
    "summarize": (toys.summaries, "a.csv"),
    "chat": (lambda path, count: chats(path), "a.jsonl"),
    "embed": (toys.pairs, "a.csv"),
}


def run_card(folder):
    (code,) = re.findall(r"(?s)```python\n(.*?)\n```", (folder / "README.md").read_text())
    code = code.replace('"THIS_FOLDER"', repr(str(folder))).replace("Your text.", TEXT)
    exec(code.replace("max_new_tokens=100", "max_new_tokens=5"), names := {})
    return names


def train(task, tmp_path, out, model, **settings):
    make, name = JOBS[task]
    return crosshead.train(task, make(tmp_path / name, count=20), out, model=model, **settings)


@pytest.mark.parametrize(
    "settings", [{}, STEPS, STEPS | {"lora": True}], ids=["few", "steps", "lora"]
)
def test_a_classifier_that_pools_by_mean(tmp_path, out, tiny_embedder, settings):
    train("classify", tmp_path, out, tiny_embedder, **settings)
    theirs, ours = run_card(out), crosshead.load(out, precision="float32")(TEXT)
    assert theirs["result"] == ours.label
    assert torch.tensor(theirs["logits"]).softmax(0).max() == pytest.approx(ours.score, abs=1e-4)
    assert len(crosshead.load(out, "embed")(TEXT).vector) == 24  # its body's, and not its logits


@pytest.mark.parametrize(
    ("header", "make", "field"),
    [
        (("text", "labels"), lambda a, b: (f"{a} {b}", json.dumps([a, b])), "labels"),
        (("text", "price"), lambda a, b: (f"{a} {b}", len(b) + 0.5), "value"),
        (("premise", "hypothesis", "label"), lambda a, b: (a, b, a > "e"), "label"),
    ],
)
def test_several_labels_numbers_and_pairs(tmp_path, out, tiny_embedder, header, make, field):
    rows = [make(animal, colour) for animal in toys.ANIMALS for colour in toys.COLOURS]
    crosshead.train(
        "classify", toys.table(tmp_path / "a.csv", header, rows), out, model=tiny_embedder
    )
    ours = crosshead.load(out, precision="float32")(TEXT if len(header) == 2 else (TEXT, SECOND))
    theirs = run_card(out)["result"]
    if field == "labels":
        assert sorted(theirs) == sorted(ours.labels) != []
    else:
        assert theirs == pytest.approx(getattr(ours, field), abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "task", "lora"),
    [
        *(("bert", task, True) for task in ("classify", "tag", "answer", "fill")),
        *((kind, "classify", True) for kind in ("distilbert", "roberta", "modernbert", "llama")),
        *(("distilbert", task, False) for task in ("classify", "answer")),
        ("t5", "classify", False),  # transformers has no class for these three
        ("bart", "tag", True),
        ("gemma3", "answer", False),
    ],
)
def test_a_model_that_reads(tmp_path, out, kind, task, lora):
    tiny.write(base := tmp_path / "base", kind, spread=0.1)
    own = {"tokenizer_class": "PreTrainedTokenizerFast", "mask_token": "<mask>"}
    own["model_input_names"] = ["input_ids", *["token_type_ids"] * (kind == "bert")]
    tiny.edit(base / "tokenizer_config.json", **own)
    train(task, tmp_path, out, base, lora=lora, **STEPS)
    theirs, (model, tokenizer) = run_card(out), crosshead.load_model(out)
    given = {"answer": (QUESTION, TEXT), "fill": f"{TEXT} <mask>"}.get(task, TEXT)
    ours = model(*tokenizer(given)[: 2 if isinstance(model, LanguageModel) else 3])
    if task == "answer":
        ours, theirs["logits"] = [ours[0].flatten()], theirs["start"].flatten()
    torch.testing.assert_close(theirs["logits"], ours[0], atol=1e-4, rtol=0)
    assert theirs["result"] is not None


@pytest.mark.parametrize("lora", [False, True])
@pytest.mark.parametrize("task", ["generate", "summarize", "chat", "translate"])
def test_a_model_that_writes(tmp_path, out, task, lora):
    base, settings = tmp_path / "base", STEPS | {"lora": lora}
    if task == "translate":
        write_translator(base, "nllb")
        data = toys.translations(tmp_path / "a.csv", 12)
        crosshead.train(task, data, out, model=base, source="fr", target="de", **settings)
    else:
        tiny.write_chat_model(base) if task != "summarize" else tiny.write(base, "t5", num_layers=3)
        tiny.edit(base / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast")
        settings |= {"prefix": "it's\n```"} if task == "summarize" else {}
        train(task, tmp_path, out, base, **settings)
    options = {"check": False} if task in ("translate", "summarize") else {"temperature": 0}
    ours = crosshead.load(out, precision="float32")(TEXT, max_new_tokens=5, beams=1, **options)
    assert run_card(out)["result"].strip() == ours.text.strip()


@pytest.mark.parametrize("lora", [False, True])
def test_an_embedder(tmp_path, out, tiny_embedder, lora):
    train("embed", tmp_path, out, tiny_embedder, lora=lora, **STEPS)
    ours = crosshead.load(out, precision="float32")(TEXT).vector
    assert run_card(out)["result"].tolist() == pytest.approx(ours, abs=1e-4)
    assert ours != pytest.approx(
        crosshead.load(tiny_embedder, precision="float32")(TEXT).vector, abs=1e-4
    )
