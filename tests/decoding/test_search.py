"""The search loop on a fake model, against exhaustive search."""

from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from crosshead import CrossheadError
from crosshead.decoding import Options, Request, Search

END = 0


def logits_after(source, tokens):
    generator = torch.Generator().manual_seed(hash((source, tokens)) % 2**31)
    return torch.randn(4, generator=generator) * 2


class Fake:
    """Four tokens, whose logits depend on the source and on everything written so far."""

    def __init__(self):
        self.rows = []

    def __call__(self, parents, tokens, admitted, drafts):
        going = [self.rows[parent] for parent in parents]
        self.rows = [
            (source, (*past, new)) for (source, past), new in zip(going, tokens, strict=True)
        ]
        self.rows += [(request.source, ()) for request in admitted]
        return torch.stack([logits_after(*row) for row in self.rows])


def request(seed, **options):
    return Request((seed,), (1,), Options(**{"max_new_tokens": 4, "end_tokens": (END,), **options}))


def alone(one, step=None):
    search = Search(step or Fake())
    search.admit(one)
    while not (finished := search.step()):
        pass
    return finished[0][1]


@given(st.integers(0, 99), st.floats(-2, 2), st.floats(-2, 2))
def test_penalties_and_biases_are_added_to_the_logits(seed, presence, frequency):
    options = {"presence_penalty": presence, "frequency_penalty": frequency}
    one = request(seed, **options, token_bias=((END, -100), (1, 0.5)), max_new_tokens=6)
    tokens = ()
    for _ in range(6):
        counts = torch.tensor([tokens.count(token) for token in range(4)])
        shifts = torch.tensor([-100, 0.5, 0, 0]) - presence * (counts > 0) - frequency * counts
        tokens += (int((logits_after((seed,), tokens) + shifts).argmax()),)
    assert alone(one).tokens == tokens


def score(source, tokens, penalty):
    steps = (logits_after(source, tokens[:at]).log_softmax(0)[one] for at, one in enumerate(tokens))
    return float(sum(steps)) / len(tokens) ** penalty


@pytest.mark.parametrize("penalty", [0, 0.6, 1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_a_wide_beam_equals_exhaustive_search(seed, penalty):
    every = [
        (*stem, last)
        for length in range(4)
        for stem in product((1, 2, 3), repeat=length)
        for last in (range(4) if length == 3 else [END])
    ]
    best = max(every, key=lambda tokens: score((seed,), tokens, penalty))
    output = alone(request(seed, beams=128, length_penalty=penalty))
    assert output.tokens == best
    assert output.score == pytest.approx(score((seed,), best, penalty), abs=1e-5)
    assert output.finish_reason == ("stop" if best[-1] == END else "length")


options = st.fixed_dictionaries(
    {
        "beams": st.integers(1, 5),
        "max_new_tokens": st.integers(1, 7),
        "min_new_tokens": st.integers(0, 4),
        "no_repeat_ngram": st.integers(0, 2),
        "renormalize": st.booleans(),
        "repetition_penalty": st.sampled_from([1, 1.5]),
    }
)


@given(st.lists(st.tuples(options, st.integers(0, 5), st.none() | st.integers(0, 3)), max_size=6))
def test_joining_and_leaving_at_any_step_changes_nobodys_result(plans):
    requests = [request(seed, **own) for seed, (own, _, _) in enumerate(plans)]
    search, outputs, cancelled = Search(Fake()), {}, set()
    for now in range(15):
        for one, (_, arrival, patience) in zip(requests, plans, strict=True):
            if arrival == now:
                search.admit(one)
            if patience is not None and arrival + patience == now and one not in outputs:
                search.cancel(one)
                cancelled.add(one)
        outputs.update(search.step())
    assert search.requests == []
    assert outputs == {one: alone(one) for one in requests if one not in cancelled}


def test_an_end_token_that_the_limit_forced_is_not_a_natural_stop():
    output = alone(request(0, min_new_tokens=9, forced_last_token=END))
    assert (output.tokens[-1], output.finish_reason) == (END, "length")


def test_logits_that_are_not_finite_are_an_error():
    with pytest.raises(CrossheadError, match="not finite"):
        alone(request(0), lambda *arguments: torch.full((1, 4), torch.nan))
