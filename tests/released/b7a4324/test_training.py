"""`train`, from Python and as a command. Each run names the settings that it relies on."""

import json
import logging
import signal
from itertools import product
from pathlib import Path

import pytest
import torch

import crosshead

from .forms import assert_holds, flags, released, write_lines, write_table, write_workbook
from .models import CONTEXT, MASKED, QUESTION, TEXT

ENDINGS = [
    "sat",
    "ran",
    "ran home",
    "sat on a mat",
    "is old",
    "is in a tree",
    "is home",
    "is about",
]
ROWS = [
    (f"{article} {animal} {ending}", animal)
    for ending, article, animal in product(ENDINGS, ["a", "the"], ["cat", "dog"])
]
LINES = [text for text, _ in ROWS]
SCHEDULE = {
    **{"steps": 4, "batch_tokens": 128, "max_tokens": 32, "learning_rate": 0.003, "warmup": 0.25},
    **{"weight_decay": 0.01, "dropout": 0.0, "label_smoothing": 0.0, "clip": 1.0, "patience": 0},
    **{"seed": 1, "save_every": 1.0, "valid_fraction": 0.25, "freeze": False, "whole": False},
}
CHANGES = {
    **{"steps": 3, "batch_tokens": 64, "max_tokens": 16, "learning_rate": 0.001, "warmup": 0.75},
    **{"weight_decay": 5.0, "dropout": 0.5, "label_smoothing": 0.5, "clip": 1e-7, "seed": 2},
    **{"valid_fraction": 0.5, "precision": "bfloat16"},
}
SETTINGS = """model scratch vocabulary freeze precision target_file valid valid_target_file
    valid_fraction column pair_column label_column sheet encoding format header whole problem source
    target prefix max_tokens minutes epochs steps batch_tokens learning_rate warmup weight_decay
    dropout label_smoothing clip patience seed save_every device threads"""


def weights(folder):
    body, _ = crosshead.load_body(folder)
    return torch.cat([one.flatten() for one in body.parameters()])


def curve(history):
    return [(point["step"], point["loss"], point["valid_loss"]) for point in history]


@pytest.fixture(scope="module")
def fine_tune(tiny, tmp_path_factory):
    data = write_lines(tmp_path_factory.mktemp("data") / "lines.txt", LINES)

    def run(out, **changes):
        settings = SCHEDULE | {"model": tiny["generator"].folder, "threads": 1} | changes
        return crosshead.train("generate", data, out, **settings)

    run.data = data
    return run


@pytest.fixture(scope="module")
def baseline(fine_tune, tmp_path_factory):
    return fine_tune(tmp_path_factory.mktemp("baseline") / "model")


@pytest.fixture
def both(command):
    """Trains from Python into `python`, and sees that the command gives the same."""

    def run(task, data, **settings):
        settings["threads"] = 1
        training = crosshead.train(task, data, "python", **settings)
        given = flags(out="command", json=True, **settings)
        (printed,) = command("train", task, data, *given).objects()
        expected = released(training) | {"folder": printed["folder"], "seconds": printed["seconds"]}
        assert_holds(printed, expected)
        return training

    return run


def test_the_result_and_the_folder(tiny, baseline):
    assert isinstance(baseline, crosshead.Training)
    expected = {
        **{"task": "generate", "start": "generator", "steps": 4},
        "data": {"file": "lines.txt", "training_examples": 24, "validation_examples": 8},
        "settings": SCHEDULE,
    }
    assert_holds(released(baseline), expected)
    assert baseline.weights in ("best", "average")
    assert isinstance(baseline.seconds, float)
    first, last = baseline.history[0], baseline.history[-1]
    assert {"step", "loss", "valid_loss", "valid_score"} <= set(last)
    assert (first["step"], last["step"]) == (0, 4)
    assert baseline.scores["loss"] < first["valid_loss"]
    assert baseline.scores["perplexity"] > 1

    folder = Path(baseline.folder)
    files = """model.safetensors config.json tokenizer.json crosshead.json README.md
        learning-curve.svg training.json"""
    assert set(files.split()) <= {path.name for path in folder.iterdir()}
    assert not (folder / "unfinished-run").exists()
    record = json.loads((folder / "training.json").read_text())
    assert_holds(record, expected)
    assert record["format_version"] >= 1
    assert json.loads((folder / "crosshead.json").read_text())["task"] == "generate"
    assert not torch.equal(weights(folder), weights(tiny["generator"].folder))


@pytest.mark.parametrize("name", CHANGES)
def test_a_setting_changes_the_run(fine_tune, baseline, name):
    training = fine_tune("model", **{name: CHANGES[name]})
    assert training.settings[name] == CHANGES[name]
    assert curve(training.history) != curve(baseline.history)


def test_the_command_takes_the_whole_schedule(tiny, fine_tune, both):
    settings = SCHEDULE | CHANGES | {"patience": 7, "precision": "float32"}
    model = tiny["generator"].folder
    training = both("generate", fine_tune.data, model=model, device="cpu", **settings)
    assert_holds(training.settings, settings)


def test_epochs_minutes_and_patience(fine_tune, command):
    once, thrice = (fine_tune(f"model-{count}", steps=None, epochs=count) for count in (1, 3))
    assert thrice.steps > 2 * once.steps > 0
    stalled = fine_tune("stalled", steps=20, learning_rate=1e-12, patience=1)
    assert stalled.steps < 20
    given = flags(
        model=once.folder, out="hurried", steps=5000, patience=0, minutes=0.001, json=True
    )
    (hurried,) = command("train", "generate", fine_tune.data, *given).objects()
    assert hurried["steps"] < 5000
    assert hurried["settings"]["minutes"] == 0.001


def test_plain_text_as_one_text(tiny, both, tmp_path):
    data = write_lines(tmp_path / "book.txt", LINES * 5)
    settings = SCHEDULE | {"whole": True, "steps": 1, "batch_tokens": 64}
    training = both("generate", data, model=tiny["generator"].folder, **settings)
    assert training.data["training_examples"] < len(LINES)


def test_an_interrupted_run_resumes(fine_tune, command, caplog):
    class Interrupter(logging.Handler):
        def emit(self, record):
            # One file is the starting model, and a second is a checkpoint.
            if len(list(Path("model/unfinished-run").rglob("*.safetensors"))) > 1:
                logger.removeHandler(self)
                signal.raise_signal(signal.SIGINT)

    settings = {"steps": 12, "dropout": 0.1, "save_every": 0}
    logger, interrupter = logging.getLogger("crosshead"), Interrupter()
    caplog.set_level(logging.INFO, "crosshead")
    logger.addHandler(interrupter)
    try:
        with pytest.raises(KeyboardInterrupt):
            fine_tune("model", **settings)
    finally:
        logger.removeHandler(interrupter)
    assert not Path("model/training.json").exists()

    given = flags(out="model", resume=True, threads=1, json=True)
    assert command("train", "generate", fine_tune.data, *given).objects()[0]["steps"] == 12
    whole = fine_tune("whole", **settings | {"save_every": 5})
    assert torch.equal(weights("model"), weights("whole"))
    assert fine_tune("model", resume=True, **settings).history == whole.history


def test_a_head_alone(tiny, command, tmp_path):
    data = write_table(tmp_path / "data.csv", [("text", "label"), *ROWS, (TEXT, "")])
    folder = tiny["embedder"].folder
    settings = dict.fromkeys(SETTINGS.split()) | {"model": str(folder), "freeze": True}
    training = crosshead.train(task="classify", data=str(data), out="model", **settings)
    assert (training.steps, training.data["skipped_rows"]) == (0, 1)
    assert training.weights in ("head", "refitted_head")
    assert "accuracy" in training.scores
    assert torch.equal(weights("model"), weights(folder))
    assert crosshead.evaluate("classify", data, "model")["accuracy"] > 70

    Path("model/notes.txt").write_text("mine")
    with pytest.raises(crosshead.CrossheadError):
        crosshead.train("classify", data, "model", **settings)
    assert crosshead.train("classify", data, "model", overwrite=True, **settings).steps == 0
    given = ["train", "classify", data, *flags(out="model", model=folder, freeze=False, epochs=1)]
    assert command(*given).status == 1
    assert command(*given, "--overwrite").lines()
    assert json.loads(Path("model/training.json").read_text())["steps"] > 0
    assert Path("model/notes.txt").read_text() == "mine"


def test_a_regression_from_a_file_that_says_nothing_of_itself(tiny, both, tmp_path):
    rows = [(int(animal == "cat"), "ж", TEXT, text) for text, animal in ROWS]
    data = write_table(tmp_path / "data.bin", rows[8:], encoding="utf-16-le")
    valid = write_table(tmp_path / "valid.bin", rows[:8], encoding="utf-16-le")
    settings = {"format": "csv", "encoding": "utf-16-le", "header": False, "valid": valid}
    settings |= {"column": "4", "pair_column": "3", "label_column": "1", "problem": "regression"}
    training = both("classify", data, model=tiny["embedder"].folder, freeze=True, **settings)
    assert_holds(training.data, {"training_examples": 24, "validation_examples": 8})
    assert isinstance(crosshead.load("python")((LINES[0], TEXT)).value, float)


def test_a_model_remembers_its_columns(tiny, both, command, tmp_path):
    rows = [(CONTEXT, text, int(animal == "cat"), int("ran" in text)) for text, animal in ROWS]
    wanted = [("text", "note", "cat", "ran"), *rows]
    data = write_workbook(tmp_path / "data.xlsx", longer=[("a", "b")] * 50, wanted=wanted)
    settings = {"sheet": "wanted", "header": True, "column": ["note"], "problem": "multi_label"}
    settings |= {"label_column": ["cat", "ran"], "model": tiny["embedder"].folder, "freeze": True}
    both("classify", data, **settings)
    results = crosshead.load("python")(LINES)
    assert set(results[0].scores) == {"cat", "ran"}
    printed = command("classify", *flags(model="python", input=data, sheet="wanted", json=True))
    assert_holds(printed.objects(), released(results))


def test_tag_answer_and_fill(tiny, tmp_path):
    words = [word for text in LINES for word in [*text.split(), ""]]
    tagged = [word and f"{word} {'B-PET' if word in ('cat', 'dog') else 'O'}" for word in words]
    questions = [("question", "context", "answer"), *((QUESTION, *row) for row in ROWS)]
    for task, data, score, given in (
        ("tag", write_lines(tmp_path / "data.conll", tagged), "f1", TEXT),
        ("answer", write_table(tmp_path / "data.csv", questions), "exact_match", (QUESTION, TEXT)),
        ("fill", write_lines(tmp_path / "data.txt", LINES), "perplexity", MASKED),
    ):
        training = crosshead.train(
            task, data, task, model=tiny["filler"].folder, steps=2, threads=1
        )
        assert score in training.scores
        trained = crosshead.load(task)
        assert (trained.name, trained(given).truncated) == (task, False)


def test_summarize_remembers_its_prefix(tiny, command, tmp_path):
    data = write_table(tmp_path / "data.csv", [("text", "summary"), *ROWS])
    settings = {"model": tiny["writer"].folder, "steps": 2, "valid_fraction": 0.05}
    given = flags(out="model", prefix="about: ", threads=1, json=True, **settings)
    assert "rouge1" in command("train", "summarize", data, *given).objects()[0]["scores"]
    summarize = crosshead.load("model", max_new_tokens=4)
    assert summarize(TEXT) == summarize(TEXT, prefix="about: ") != summarize(TEXT, prefix="")


def test_translate_from_scratch(command, tmp_path):
    settings = {
        "target_file": write_lines(tmp_path / "targets.txt", [animal for _, animal in ROWS]),
        "valid": write_lines(tmp_path / "valid.txt", [TEXT]),
        "valid_target_file": write_lines(tmp_path / "valid-targets.txt", ["cat"]),
        **{"scratch": "tiny", "vocabulary": 300, "steps": 2, "source": "fr", "target": "de"},
    }
    data = write_lines(tmp_path / "sources.txt", LINES)
    given = flags(out="model", threads=1, json=True, **settings)
    (training,) = command("train", "translate", data, *given).objects()
    expected = {
        "start": "scratch tiny",
        "data": {"training_examples": 32, "validation_examples": 1},
        "settings": {"source": "fr", "target": "de"},
    }
    assert_holds(training, expected)
    assert {"bleu", "chrf"} <= set(training["scores"])
    translate = crosshead.load("model", source="fr", target="de")
    config = translate.model.body.config
    assert (translate.name, config.layers, config.width, config.heads) == ("translate", 4, 128, 4)
    assert 256 < config.vocab_size <= 300


def test_what_cannot_be_trained(tiny, tmp_path):
    good = write_table(tmp_path / "good.csv", [("text", "label"), *ROWS])
    one_class = write_table(tmp_path / "one.csv", [("text", "label"), *ROWS[::2]])
    for task, data, settings in (
        ("no such task", good, {}),
        ("classify", "missing.csv", {}),
        ("classify", one_class, {"problem": "one_label"}),
        ("classify", good, {"steps": -1}),
        ("classify", good, {"no_such_setting": 1}),
    ):
        with pytest.raises(crosshead.CrossheadError):
            crosshead.train(task, data, "model", model=tiny["embedder"].folder, **settings)
