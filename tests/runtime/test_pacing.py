"""How many threads run beside other programs, on a simulated machine."""

import pytest

import crosshead
from crosshead.runtime import kernels, pacing, settings
from crosshead.runtime.pacing import Pacer, Reading
from crosshead.server.models import load_all


def threads_over_time(cores, others):
    """`others` has the number of busy threads that are not ours, at each look."""
    pacer, chosen = Pacer(cores), []
    now = pacing.read_system()
    for busy in others:
        running = pacer.threads + busy
        waiting = pacer.threads * max(1 - cores / running, 0)
        seconds = 0.06
        idle = now.idle + seconds * max(cores - running, 0)
        now = Reading(now.time + seconds, now.waited + seconds * waiting, idle)
        chosen.append(pacer.update(now))
    return chosen


@pytest.fixture(autouse=True)
def _at_the_start(monkeypatch):
    monkeypatch.setattr(pacing, "read_system", lambda: Reading(0, 0, 0))


@pytest.mark.parametrize(("cores", "busy"), [(2, 1), (2, 5), (8, 3), (32, 16)])
def test_cores_are_given_up_and_taken_back(cores, busy):
    chosen = threads_over_time(cores, [0] * 10 + [busy] * 20 + [0] * 10)
    assert chosen[:10] == [cores] * 10
    assert chosen[20:30] == [max(cores - busy, 1)] * 10
    assert chosen[-1] == cores


@pytest.mark.skipif(not kernels.available(), reason="only int8 adapts")
def test_only_the_default_number_adapts_and_no_result_changes(tiny_classifier, monkeypatch):
    monkeypatch.setattr(settings, "default_threads", lambda: 2)
    monkeypatch.setattr(settings, "read_system", lambda: Reading(1, 1, 0))
    default, chosen = (crosshead.load(tiny_classifier, threads=count) for count in (None, 2))
    assert default("Some text.") == chosen("Some text.")
    assert (default.runtime.engine.threads, chosen.runtime.engine.threads) == (1, 2)
    (served,) = load_all({"tiny": str(tiny_classifier)}, settings.Runtime())
    served.tasks["classify"]("Some text.")
    assert served.tasks["classify"].runtime.engine.threads == 2
