"""Runs each task on the CPU and on the pretend device, and writes what both gave to a file.

It runs in the folder of models that test_other_device.py writes.
"""

import dataclasses
import json
import traceback
from functools import partial
from pathlib import Path

import torch

import crosshead
from crosshead.training.few_examples import stage, tuning

from ..training import toys
from . import pretend_device

TEXTS = ["the red cat", "a very big old dog near the owl", "six"]
SHORT = {"max_new_tokens": 5}
SCHEMA = {"type": "object", "properties": {"paid": {"type": "boolean"}}, "required": ["paid"]}
SCHEMA["additionalProperties"] = False
STEPS = {"steps": 2, "batch_tokens": 64, "dropout": 0.0}


def load(model, task, device, precision="float32"):
    return crosshead.load(model, task, device=device, precision=precision, threads=1)


def predict(model, task, device, inputs=TEXTS, **options):
    return load(model, task, device)(inputs, **options)


def converse(device):
    conversation = load("llama", "chat", device).conversation(temperature=0, **SHORT)
    return [conversation(text) for text in TEXTS[:2]]


def view(model, task, device, **options):
    seen = crosshead.view(load(model, task, device), TEXTS[0], **options)
    assert seen.html()
    if task == "translate":
        return [seen.weights("cross").tolist(), seen.alignments()]
    return [seen.weights().tolist(), seen.attributions() if task == "classify" else None]


def search(device):
    where = {"device": device, "precision": "float32", "threads": 1}
    return crosshead.search("red cat", "sayings.txt", model="embedder", **where)


def review(device):
    where = {"device": device, "precision": "float32", "threads": 1}
    return crosshead.review("few.csv", model="embedder", unlabelled="pile.csv", **where)


def train(task, data, model, device, **settings):
    settings = {"device": device, "precision": "float32", "threads": 1, **settings}
    torch.manual_seed(1)
    training = crosshead.train(task, data, device, model=model, overwrite=True, seed=7, **settings)
    assert device == "cpu" or torch.pretend.get_rng_state() == 1, "the caller's seed is lost"
    return training.weights, training.scores


def runs(case, device):
    """For what may differ between devices: random draws, and the rounding of bfloat16."""
    case(device)


def in_bfloat16(device):
    return load("llama", "generate", device, "bfloat16")(TEXTS, **SHORT)


def train_on_few(device):
    weights, _ = train("classify", "few.csv", "embedder", device, unlabelled="pile.csv")
    assert weights == "tuned"
    return predict(device, "classify", device)


def write_data():
    toys.classes(Path("few.csv"), count=20)
    with Path("few.csv").open("a") as file:
        file.write("the cat,colour\n")  # with no mistake, tuning is not tried
    toys.classes(Path("classes.csv"), count=40)
    toys.table(Path("pile.csv"), ["text"], toys.rows(20, lambda draw: [toys.sentence(draw, "cat")]))
    rated = toys.rows(40, lambda draw: [toys.sentence(draw, "cat"), draw.random()])
    toys.table(Path("rated.csv"), ["text", "label"], rated)
    several = toys.rows(40, lambda draw: [toys.sentence(draw), draw.choice(["a", "b", "a,b"])])
    toys.table(Path("several.csv"), ["text", "label"], several)
    toys.pairs(Path("pairs.csv"), 30)
    toys.tags(Path("tags.conll"), 20)
    toys.questions(Path("questions.csv"), 20)
    toys.sayings(Path("sayings.txt"), 40)
    replies = zip(toys.ANIMALS * 2, toys.COLOURS * 2, strict=True)
    turns = [
        [{"role": "user", "content": one}, {"role": "assistant", "content": other}]
        for one, other in replies
    ]
    toys.records(Path("chats.jsonl"), [{"messages": one} for one in turns])


classifier = partial(train, "classify", "classes.csv", "embedder")
CASES = {
    "classify": partial(predict, "classifier", "classify"),
    "classify by entailment": partial(predict, "entailment", "classify", labels=["pet", "hue"]),
    "classify by instruction": partial(predict, "llama", "classify", labels=["pet", "pen", "hue"]),
    "tag": partial(predict, "tagger", "tag"),
    "answer": partial(predict, "answerer", "answer", inputs=[("who?", one) for one in TEXTS]),
    "fill": partial(predict, "filler", "fill", inputs=["the <mask> cat", "a <mask>"]),
    "embed": partial(predict, "embedder", "embed"),
    "translate": partial(predict, "marian", "translate", beams=3, **SHORT),
    "summarize": partial(
        predict, "t5", "summarize", inputs=TEXTS[0], beams=2, no_repeat_ngram_size=2, **SHORT
    ),
    "generate": partial(
        predict,
        "gpt2",
        "generate",
        temperature=0,
        repetition_penalty=1.3,
        presence_penalty=0.5,
        **SHORT,
    ),
    "sample": partial(
        predict, "gemma3", "generate", temperature=0.9, top_p=0.9, top_k=9, seed=1, **SHORT
    ),
    "generate in bfloat16": partial(runs, in_bfloat16),
    "chat": converse,
    "extract": partial(predict, "llama", "extract", schema=SCHEMA),
    "view a classifier": partial(view, "classifier", "classify"),
    "view a translation": partial(view, "marian", "translate", **SHORT),
    "view a generation": partial(view, "llama", "generate", temperature=0, **SHORT),
    "search": search,
    "review": review,
    "train a classifier": partial(classifier, **STEPS),
    "train a head": partial(classifier, freeze=True, valid_fraction=0.2),
    "train on few labels": partial(runs, train_on_few),
    "train a regression": partial(
        train, "classify", "rated.csv", "embedder", problem="regression", **STEPS
    ),
    "train several labels": partial(
        train, "classify", "several.csv", "embedder", problem="multi_label", **STEPS
    ),
    "train an adapter": partial(train, "chat", "chats.jsonl", "llama", lora=True, **STEPS),
    "train a tagger": partial(train, "tag", "tags.conll", "filler", **STEPS),
    "train an answerer": partial(train, "answer", "questions.csv", "answerer", **STEPS),
    "train on a frozen body with dropout": partial(
        runs, partial(train, "answer", "questions.csv", "answerer", freeze=True, steps=2)
    ),
    "train an embedder": partial(train, "embed", "pairs.csv", "embedder", **STEPS),
}


def outcome(case):
    try:
        return {device: case(device) for device in ("cpu", pretend_device.NAME)}
    except Exception:
        return {"error": traceback.format_exc()}


def main():
    pretend_device.register()
    tuning.FEWEST_STEPS, tuning.PASSES, stage.TOLERANCE = 2, 1, float("inf")
    write_data()
    found = {name: outcome(case) for name, case in CASES.items()}
    found["operations"] = sorted(pretend_device.reached)
    Path("found.json").write_text(json.dumps(found, default=dataclasses.asdict))


if __name__ == "__main__":
    main()
