"""A batch's gradient is the same however it is divided, and its parts behave as stated."""

import json

import numpy
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from torch.nn import functional

import crosshead
from crosshead.training.linear_probe.linear_fit import LinearFit
from crosshead.training.objectives import OBJECTIVES
from crosshead.training.objectives.objective import EMPTY, Unit
from crosshead.training.optimisation.batches import Batches
from crosshead.training.run.processes import Processes
from crosshead.training.run.settings import settings_of

from .. import tiny
from . import toys
from .conftest import python
from .gradients import CPU, PAIRS, gradient_of


def torchrun(*arguments):
    options = "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    done = python("-m", "torch.distributed.run", *options, *arguments)
    assert done.returncode == 0, done.stderr
    return done


def test_one_batch_two_passes_and_two_processes_give_transformers_gradient(tmp_path):
    theirs = tiny.write(tmp_path, "bart", dropout=0.0)
    tokenizer = crosshead.load_body(tmp_path)[1]
    source, target = (tokenizer(list(side)) for side in zip(*PAIRS, strict=True))
    assert target.mask.sum(dim=1).tolist() == [2, 40]
    labels = target.ids.masked_fill(~target.mask, -100)
    theirs(source.ids, source.mask, labels=labels).loss.backward()

    one = gradient_of(tmp_path, Processes(CPU))
    expected = theirs.model.encoder.layers[0].fc1.weight.grad
    torch.testing.assert_close(one["body.encoder.layers.0.feed_forward.expand.weight"], expected)
    torch.testing.assert_close(gradient_of(tmp_path, Processes(CPU), pass_tokens=1), one)

    torchrun("-m", gradient_of.__module__, tmp_path)
    lone = gradient_of(tmp_path, Processes(CPU), PAIRS[:1])  # fewer units than processes
    for rank in (0, 1):
        torch.testing.assert_close(torch.load(tmp_path / f"gradients-{rank}.pt"), [one, lone, one])


@pytest.mark.large
def test_the_same_command_under_torchrun_trains_the_same_model(tmp_path, out):
    data = toys.sayings(tmp_path / "a.txt")
    options = "--scratch", "tiny", "--steps", 6, "--dropout", 0, "--json"
    done = torchrun("-m", "crosshead", "train", "fill", data, "--out", out, *options)
    shared = json.loads(done.stdout)  # one process speaks
    assert shared["settings"]["processes"] == 2
    assert done.stderr.count("examples to learn from") == 1
    alone = crosshead.train("fill", data, tmp_path / "alone", scratch="tiny", steps=6, dropout=0)
    assert shared["scores"] == pytest.approx(alone.scores, rel=1e-3)


@given(
    st.lists(st.integers(1, 500), min_size=1, max_size=60), st.integers(1, 60), st.integers(0, 3)
)
def test_each_pass_takes_every_unit_once_in_batches_of_about_equal_tokens(sizes, count, number):
    units = [Unit(numpy.zeros(size), *[EMPTY] * 3, at) for at, size in enumerate(sizes)]
    count = min(count, len(units))
    batches = Batches(OBJECTIVES["classify"](settings_of({})), units, count, seed=1)
    chosen = [batches[number * count + index] for index in range(count)]
    assert sorted(one.example for batch in chosen for one in batch) == list(range(len(units)))
    for batch in chosen:
        assert 0 < sum(one.size for one in batch) <= sum(sizes) / count + max(sizes)


def test_a_fitted_head_is_scikit_learns():
    features = torch.randn(400, 12) @ torch.randn(12, 12) + 5
    targets = (features @ torch.randn(12, 4) / 5).sub(features.mean(0)[:4]).add(torch.randn(400, 4))
    targets = (targets - targets.mean(0)).argmax(dim=1)
    fit = LinearFit(OBJECTIVES["tag"](settings_of({})).loss, features, 4, bias=True)
    penalty = next(penalty for penalty in fit.path(features, targets) if penalty < 5)
    variance = features.var(dim=0, correction=0).mean().item()
    oracle = LogisticRegression(C=1 / (penalty * variance), tol=1e-8, max_iter=5000)
    expected = oracle.fit(features.double(), targets).predict_proba(features.double())
    actual = functional.linear(features, *fit.layer()).softmax(dim=1)
    assert (actual - torch.tensor(expected)).abs().mean() < 0.005


@pytest.mark.usefixtures("small")
def test_validating_on_more_rows_takes_no_larger_tensors(tmp_path, data, monkeypatch):
    objective, largest = OBJECTIVES["classify"], []
    real = objective.outputs

    def watched(self, model, units):
        largest[-1] = max(largest[-1], sum(one.size for one in units))
        return real(self, model, units)

    monkeypatch.setattr(objective, "outputs", watched)
    for count in (100, 2000):
        largest.append(0)
        valid = toys.classes(tmp_path / "valid.csv", count=count)
        crosshead.train(
            "classify", data, tmp_path / str(count), scratch="tiny", steps=1, valid=valid
        )
    assert 0 < largest[1] <= 1.1 * largest[0]


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize(("precision", "kernels"), [("bfloat16", ""), ("float32", "none")])
def test_the_plain_primitives_learn_too(data, out, monkeypatch, precision, kernels):
    monkeypatch.setenv("CROSSHEAD_KERNELS", kernels)
    settings = {"steps": 60, "learning_rate": 0.01, "precision": precision, "threads": 1}
    assert (
        crosshead.train("classify", data, out, scratch="tiny", **settings).scores["accuracy"] == 100
    )
    assert crosshead.load_model(out)[0].output.weight.dtype is torch.float32
