"""Nothing is lost: stopping, resuming, failing, and what a finished run leaves."""

import errno
import json
import os
import re
import shutil
import signal
from functools import partial
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from safetensors.torch import load_file

import crosshead
from crosshead import CrossheadError
from crosshead.training.linear_probe import features
from crosshead.training.optimisation import trainer
from crosshead.training.optimisation.recipe import Recipe
from crosshead.training.run import run_folder

from .. import tiny
from . import toys
from .conftest import python

pytestmark = pytest.mark.usefixtures("small")
STORED = Path(__file__).parent / "format_1"
RUN = {"scratch": "tiny", "steps": 30, "dropout": 0.2, "batch_tokens": 200, "threads": 1}


def assert_same_weights(first, second, tolerance=0):
    both = (load_file(folder / "model.safetensors") for folder in (first, second))
    torch.testing.assert_close(*both, atol=tolerance, rtol=0)


def stopped(*arguments, **settings):
    with pytest.raises(KeyboardInterrupt):
        crosshead.train(*arguments, **settings)


def test_30_steps_equal_17_and_then_13_in_a_new_process(tmp_path, out, interrupt_at):
    data = toys.translations(tmp_path / "a.csv")
    whole = crosshead.train("translate", data, tmp_path / "whole", **RUN)
    interrupt_at(17)
    stopped("translate", data, out, **RUN)
    with pytest.raises(CrossheadError, match=r"has not finished.*resume=True"):
        crosshead.load(out)
    done = python("-m", "crosshead", "train", "translate", data, "--out", out, "--resume", "--json")
    assert "Going on after step 17 of 30" in done.stderr
    assert_same_weights(out, tmp_path / "whole")
    assert json.loads(done.stdout)["history"] == whole.history
    assert not (out / "unfinished-run").exists()


@pytest.mark.parametrize("step", [1, 29, 30])
def test_masks_and_averages_survive_a_stop_at_any_step(tmp_path, out, interrupt_at, step):
    data = toys.sayings(tmp_path / "a.txt")
    crosshead.train("fill", data, tmp_path / "whole", **RUN)
    interrupt_at(step)
    stopped("fill", data, out, **RUN)
    crosshead.train("fill", data, out, resume=True, **RUN)
    assert_same_weights(out, tmp_path / "whole")


KILLED_IN_ITS_THIRD_SAVE = """
import os, signal, sys
import crosshead
from crosshead.training.run import run_folder

real, saves = run_folder.save_file, []
def save_file(tensors, path, metadata):
    real(tensors, path, metadata)
    saves.append(path)
    if len(saves) == 3:
        os.truncate(path, os.path.getsize(path) // 2)
        os.kill(os.getpid(), signal.SIGKILL)
run_folder.save_file = save_file
crosshead.train("classify", sys.argv[1], sys.argv[2], model=sys.argv[3], steps=9, save_every=0)
"""


def test_a_run_killed_in_the_middle_of_a_save_resumes(tmp_path, data, out, tiny_classifier, caplog):
    done = python("-c", KILLED_IN_ITS_THIRD_SAVE, data, out, tiny_classifier)
    assert done.returncode == -signal.SIGKILL, done.stderr
    with caplog.at_level("INFO"):
        resumed = crosshead.train("classify", data, out, resume=True, threads=1)
    assert "Going on after step 2 of 9" in caplog.text
    whole = crosshead.train(
        "classify", data, tmp_path / "whole", model=tiny_classifier, steps=9, threads=1
    )
    assert resumed.history == whole.history  # the weights that are kept may be the start's
    assert_same_weights(out, tmp_path / "whole")


def test_a_frozen_run_keeps_its_extracted_features(
    tmp_path, data, out, tiny_classifier, monkeypatch
):
    monkeypatch.setattr(features, "GROUP", 50)
    crosshead.train("classify", data, tmp_path / "whole", model=tiny_classifier)
    calls, real = count(1), features.batches

    def batches(*arguments):
        if next(calls) == 2:
            signal.raise_signal(signal.SIGINT)
        return real(*arguments)

    monkeypatch.setattr(features, "batches", batches)
    stopped("classify", data, out, model=tiny_classifier)
    crosshead.train("classify", data, out, resume=True)
    assert next(calls) == 6  # four groups, each read once, and one unit to compare
    assert_same_weights(out, tmp_path / "whole")


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, data, out, monkeypatch):
    crosshead.train("classify", data, tmp_path / "whole", **RUN)
    saves, real = count(1), run_folder.save_file

    def save_file(tensors, path, metadata):
        if next(saves) == 4:
            path.write_bytes(b"half")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(tensors, path, metadata)

    monkeypatch.setattr(run_folder, "save_file", save_file)
    with pytest.raises(CrossheadError, match=r"No space left.*checkpoint is kept.*resume=True"):
        crosshead.train("classify", data, out, save_every=0, **RUN)
    assert run_folder.RunFolder(out).load()[1]["step"] == 3
    crosshead.train("classify", data, out, resume=True, save_every=5, threads=1)
    assert_same_weights(out, tmp_path / "whole")


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(data, out, monkeypatch):
    steps, real = count(1), trainer.Loss.forward
    monkeypatch.setattr(
        trainer.Loss,
        "forward",
        lambda *given: real(*given) * (torch.nan if next(steps) == 6 else 1),
    )
    with pytest.raises(CrossheadError, match=r"no longer finite after step 5.*learning_rate="):
        crosshead.train("classify", data, out, save_every=0, **RUN)
    tensors, facts = run_folder.RunFolder(out).load()
    assert facts["step"] == 5
    assert {bool(tensor.isfinite().all()) for tensor in tensors.values()} == {True}
    result = crosshead.train("classify", data, out, resume=True, learning_rate=1e-4, save_every=5)
    assert (result.steps, result.settings["learning_rate"]) == (30, 1e-4)


def test_a_run_goes_on_only_as_it_began(tmp_path, data, out, interrupt_at):
    with pytest.raises(CrossheadError, match="holds no run to resume"):
        crosshead.train("classify", data, out, resume=True)
    interrupt_at(3)
    stopped("classify", data, out, **RUN)
    other = toys.classes(tmp_path / "other.csv", count=201)
    for task, file, settings, message in (
        ("classify", data, {}, "unfinished run. Go on with resume=True"),
        ("classify", data, {"resume": True, "steps": 31}, "began with steps=30"),
        ("classify", other, {"resume": True}, "not those that the run"),
        ("tag", data, {"resume": True}, "is for classify"),
        ("classify", tmp_path / "absent.csv", {"overwrite": True}, "absent.csv"),
    ):
        with pytest.raises(CrossheadError, match=message):
            crosshead.train(task, file, out, **settings)
    with run_folder.RunFolder(out).locked(), pytest.raises(CrossheadError, match="Another run"):
        crosshead.train("classify", data, out, resume=True)
    finished = crosshead.train("classify", shutil.copy(data, other), out, resume=True)
    assert crosshead.train("classify", other, out, resume=True, **RUN) == finished
    for file, settings in ((data, {}), (other, {"steps": 99})):
        with pytest.raises(CrossheadError, match="finished run with other data or settings"):
            crosshead.train("classify", file, out, resume=True, **settings)


def test_a_resumed_run_keeps_its_precision_its_files_and_a_corrected_rate(
    tmp_path, data, out, interrupt_at, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    interrupt_at(2)
    stopped("classify", data, out, valid=data.name, learning_rate=0.5, precision="bfloat16", **RUN)
    interrupt_at(4)
    stopped("classify", data, out, resume=True, learning_rate=1e-4)
    monkeypatch.chdir(out)
    settings = crosshead.train("classify", data, out, resume=True).settings
    assert (settings["learning_rate"], settings["precision"]) == (1e-4, "bfloat16")


@pytest.mark.parametrize("name", ["README.md", "config.json", "training.json"])
def test_overwrite_replaces_only_a_model(data, out, name):
    out.mkdir()
    (out / name).write_text("mine")
    with pytest.raises(
        CrossheadError, match=f"holds no model, and training would replace its {name}"
    ):
        crosshead.train("classify", data, out, overwrite=True, **RUN)
    (out / "model.safetensors").touch()
    with pytest.raises(CrossheadError, match=f"would replace .*{name}"):
        crosshead.train("classify", out / name, out, overwrite=True, **RUN)
    assert (out / name).read_text() == "mine"


def test_a_refused_run_does_not_block_the_next_try(tmp_path, out):
    tiny.write(tmp_path / "base", "gpt2")
    data = toys.sayings(tmp_path / "a.txt")
    with pytest.raises(CrossheadError, match="Leave out freeze="):
        crosshead.train("generate", data, out, model=tmp_path / "base", freeze=True)
    assert not out.exists()


def test_a_device_out_of_memory_gets_smaller_passes(tmp_path, data, out, monkeypatch):
    crosshead.train("classify", data, tmp_path / "whole", **RUN | {"dropout": 0, "steps": 1})
    real = trainer.Loss.forward

    def forward(self, units, *rest):
        if len(units) > most:
            raise torch.OutOfMemoryError
        return real(self, units, *rest)

    monkeypatch.setattr(trainer.Loss, "forward", forward)
    most = 0
    with pytest.raises(CrossheadError, match="out of memory"):
        crosshead.train("classify", data, out, **RUN)
    most = 10
    result = crosshead.train("classify", data, out, **RUN | {"dropout": 0, "steps": 1})
    expected = json.loads((tmp_path / "whole" / "training.json").read_text())["history"][1]["loss"]
    assert result.history[1]["loss"] == pytest.approx(expected)


@pytest.mark.parametrize(("held_out", "read"), [(0.1, 30), (None, 50)])
def test_a_frozen_run_short_of_time_says_how_many_examples_it_used(
    data, out, tiny_classifier, monkeypatch, caplog, held_out, read
):
    monkeypatch.setattr(features, "GROUP", 50)
    monkeypatch.setattr("time.monotonic", partial(next, count(step=100)))
    settings = {"freeze": True, "minutes": 1, "valid_fraction": held_out}
    result = crosshead.train("classify", data, out, model=tiny_classifier, **settings)
    assert result.data["training_examples"] == read
    assert f"time for only {read} of the examples" in caplog.text


def test_out_is_never_overwritten_unasked_nor_before_the_new_model_is_whole(
    tmp_path, data, out, interrupt_at
):
    crosshead.train("classify", data, out, **RUN)
    (out / "notes.txt").write_text("mine")
    shutil.copytree(out, tmp_path / "first")
    with pytest.raises(CrossheadError, match=r"not empty.*overwrite=True"):
        crosshead.train("classify", data, out, **RUN)
    with pytest.raises(CrossheadError, match="is a file"):
        crosshead.train("classify", data, data, overwrite=True)
    interrupt_at(3)
    stopped("tag", toys.tags(tmp_path / "a.conll"), out, overwrite=True, **RUN)
    assert_same_weights(out, tmp_path / "first")
    crosshead.train("tag", tmp_path / "a.conll", out, resume=True)
    assert (crosshead.load(out).name, (out / "notes.txt").read_text()) == ("tag", "mine")


def test_it_stops_early_and_keeps_the_best_weights(tmp_path, out):
    noise = toys.rows(
        60, lambda draw: (toys.sentence(draw, draw.choice("abcd")), draw.choice("xy"))
    )
    data = toys.table(tmp_path / "a.csv", ("text", "label"), noise[:40])
    valid = toys.table(tmp_path / "b.csv", ("text", "label"), noise[40:])
    result = crosshead.train(
        "classify", data, out, **RUN | {"steps": 400, "patience": 2}, valid=valid
    )
    best = max(result.history, key=lambda point: (point["valid_score"], -point["valid_loss"]))
    assert best["step"] < result.steps < 400
    scores = crosshead.evaluate("classify", valid, out, precision="float32")
    assert scores["accuracy"] == pytest.approx(best["valid_score"])
    # On 20 rows, other weights can have the same accuracy.
    classify = crosshead.load(out, precision="float32")
    probs = torch.tensor([classify(text).scores[label] for text, label in noise[40:]])
    assert -probs.log().mean().item() == pytest.approx(best["valid_loss"], abs=1e-4)


@pytest.mark.parametrize("slowdown", [1, 2])
def test_minutes_fit_the_schedule_to_the_clock(data, out, monkeypatch, slowdown):
    """On a clock that only steps advance: 0.5 s each, and perhaps longer from the twentieth on."""
    now, steps, real = [0.0], count(1), trainer.Trainer.update

    def update(self, rate):
        now[0] += 0.5 * (slowdown if next(steps) >= 20 else 1)
        rates.append(rate)
        return real(self, rate)

    def monotonic():
        now[0] += 1e-4
        return now[0]

    rates = []
    monkeypatch.setattr(trainer.Trainer, "update", update)
    monkeypatch.setattr("time.monotonic", monotonic)
    result = crosshead.train(
        "classify", data, out, scratch="tiny", minutes=1, patience=0, threads=1
    )
    assert 50 < result.seconds <= 60
    assert result.settings["steps"] == result.steps
    assert rates[-1] < 0.1 * max(rates)


def test_the_schedules():
    fields = dict.fromkeys(Recipe.__annotations__) | {"steps": 8000, "warmup_steps": 2000}
    linear, root = (Recipe(**fields | {"decay": one, "averaged": 10}) for one in ("linear", "root"))
    assert [linear.share_of_peak(step) for step in (999, 2000, 5000)] == [0.5, 1, 0.5]
    assert [root.share_of_peak(step) for step in (999, 1999, 7999)] == [0.5, 1, 0.5]
    assert linear.shortened(5000, 6000).share_of_peak(5500) == 0.25
    averaged = [step for step in range(1, 8001) if root.is_averaged(step)]
    assert (len(averaged), averaged[-1]) == (10, 8000)


def test_with_no_budget_tiny_follows_the_published_recipe(tmp_path, out, interrupt_at):
    interrupt_at(1)
    stopped("translate", toys.translations(tmp_path / "a.csv", 12_000), out, scratch="tiny")
    recipe = run_folder.RunFolder(out).load()[1]["recipe"]
    published = {"steps": 8000, "batch_tokens": 8000, "learning_rate": 0.005, "dropout": 0.3}
    assert recipe.items() >= (published | {"averaged": 10, "label_smoothing": 0.1}).items()


def test_the_card_keeps_the_users_text_as_text_and_no_paths(tmp_path, out):
    labels = "<script>x</script>", "[a](http://b.c)"
    data = toys.classes(tmp_path / "a|b.csv", labels)
    result = crosshead.train("classify", data, out, **RUN)
    card = (out / "README.md").read_text()
    for expected in (r"\<script\>x\</script\>", r"\[a\](http\://b.c)", r"| file | a\|b.csv |"):
        assert expected in card
    assert f"| accuracy | {result.scores['accuracy']:.4g} |" in card
    assert all(str(tmp_path).encode() not in file.read_bytes() for file in out.iterdir())
    lines = ElementTree.parse(out / "learning-curve.svg").findall("{*}polyline")
    drawn = [len(line.get("points").split()) for line in lines]
    assert drawn == [len(result.history) - 1, len(result.history)]


def test_training_leaves_the_callers_random_numbers_and_signals_alone(data, out):
    state, handler = torch.get_rng_state(), signal.getsignal(signal.SIGINT)
    with torch.no_grad():
        crosshead.train("classify", data, out, **RUN)
    assert torch.equal(torch.get_rng_state(), state)
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_model_of_format_1_still_opens(command):
    """The files in format_1 were written by the first release, and must never be written again."""
    translate = crosshead.load(STORED / "model", precision="float32")
    assert translate("five two").text == "fünf zwei"
    _, output, _ = command(
        "translate", "--model", STORED / "model", "--input", STORED / "numbers.csv"
    )
    assert (
        output.splitlines()[0] == (STORED / "numbers.csv").read_text().splitlines()[1].split(",")[1]
    )
    assert crosshead.train("translate", "numbers.csv", STORED / "model", resume=True).steps == 600


def test_a_run_of_format_1_still_resumes(out):
    shutil.copytree(STORED / "run", out)
    result = crosshead.train("translate", STORED / "numbers.csv", out, resume=True)
    expected = json.loads((STORED / "model" / "training.json").read_text())
    assert result.history[:-1] == expected["history"][:-1]
    # Only this point depends on the resumed steps: the best weights are from before the stop.
    assert result.history[-1] == pytest.approx(expected["history"][-1], abs=1e-5)
    assert result.scores == pytest.approx(expected["scores"], abs=1e-3)
    assert crosshead.load(out)("five two").text == "fünf zwei"


def test_a_run_of_a_later_format_asks_for_an_upgrade(out):
    shutil.copytree(STORED / "run", out)
    tiny.edit(out / "unfinished-run" / "run.json", format_version=2)
    with pytest.raises(CrossheadError, match="Upgrade Crosshead"):
        crosshead.train("translate", STORED / "numbers.csv", out, resume=True)


def test_from_scratch_the_last_weights_are_averaged(tmp_path, out, monkeypatch):
    seen, real = [], trainer.Trainer.update

    def update(self, rate):
        finite = real(self, rate)
        seen.append(self.weights["body.norm.weight"].detach().clone())
        return finite

    monkeypatch.setattr(trainer.Trainer, "update", update)
    monkeypatch.setattr(
        trainer.Trainer, "validate", lambda *given: (trainer.Validation(1, None), 1)
    )
    settings = RUN | {"steps": 120, "patience": 0}
    crosshead.train("generate", toys.sayings(tmp_path / "a.txt"), out, **settings)
    kept = crosshead.load_body(out)[0].norm.weight
    torch.testing.assert_close(kept, torch.stack(seen[-10:]).mean(dim=0), atol=1e-6, rtol=0)


@pytest.mark.parametrize(("loss", "best_step"), [(1.0, 1), (3.0, 0)])
def test_the_start_is_kept_only_if_no_step_beats_it_in_loss_or_score(
    data, out, monkeypatch, loss, best_step
):
    results = iter([trainer.Validation(2.0, 5.0), trainer.Validation(loss, 0.0)])
    monkeypatch.setattr(trainer.Trainer, "validate", lambda *given: (next(results), 1))
    result = crosshead.train("classify", data, out, **RUN | {"steps": 1})
    assert result.settings["best_step"] == best_step


def test_with_no_terminal_progress_comes_as_lines(command, data, out, monkeypatch):
    monkeypatch.setattr("crosshead.training.optimisation.loop.LOG_SECONDS", 0)
    errors = command("train", "classify", data, "--out", out, "--scratch", "tiny", "--steps", 3)[2]
    assert re.search(r"Step 1 of 3: loss [\d.]+;.* [\d,]+ tokens/s, [\d:]+ left", errors)
