"""Kernel primitives against the plain ones. kernels/tests holds the tests of exact arithmetic."""

import copy
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import crosshead
from crosshead import CrossheadError
from crosshead.decoding import Ranker
from crosshead.nn import Cache, Config, MultiHeadAttention, Packed
from crosshead.nn.primitives import ACTIVATIONS, Embedding, Linear, Norm
from crosshead.runtime import kernels
from crosshead.runtime.quantise import Quantiser
from crosshead.runtime.ranking import KernelRanker
from crosshead.runtime.settings import Runtime
from crosshead.runtime.vocabulary import QuantisedEmbedding

from ..tiny import randomise


@pytest.fixture
def engine(instruction_set):
    return kernels.engine(instruction_set, 2)


def quantise(plain, engine):
    return Quantiser(engine).int8(plain)


@pytest.mark.skipif(not os.environ.get("CI"), reason="elsewhere the plain path may be all there is")
def test_the_kernels_were_built_and_share_pytorchs_threads():
    assert kernels.instruction_set() is not None
    layer = quantise(Linear(64, 64), kernels.engine(kernels.instruction_set(), 3))

    def threads_left_behind():
        """A new thread has no OpenMP team yet. PyTorch's stays, and one of our own would not."""
        torch.set_num_threads(3)
        before = {one.id for one in psutil.Process().threads()}
        layer(torch.zeros(1, 64))
        return len({one.id for one in psutil.Process().threads()} - before)

    threads = torch.get_num_threads()
    with ThreadPoolExecutor(1) as pool:
        left = pool.submit(threads_left_behind).result()
    torch.set_num_threads(threads)
    assert left == 2


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="Linux is the oracle")
def test_the_instruction_sets_are_those_that_the_system_lists():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {
        "avx512_vnni": {"avx512_vnni", "avx512bw"},
        "avx512": {"avx512bw"},
        "avx_vnni": {"avx_vnni"},
        "avx2": {"avx2"},
        "neon_i8mm": {"i8mm"},
        "neon_dotprod": {"asimddp"},
    }
    assert kernels.available() in (None, [name for name in needs if needs[name] <= flags])


@given(
    st.integers(0, 20),
    st.integers(1, 300),
    st.integers(1, 80),
    st.sampled_from([None, *ACTIVATIONS]),
)
def test_linear_is_close_and_each_row_is_its_own(engine, rows, inputs, outputs, activation):
    plain = Linear(inputs, outputs, activation=activation)
    x, quantised = torch.randn(rows, inputs), quantise(plain, engine)
    together = quantised(x)
    torch.testing.assert_close(together, plain(x), atol=0.04, rtol=0)
    assert all(torch.equal(quantised(x[row]), together[row]) for row in range(rows))
    assert torch.equal(quantised(x.T.contiguous().T), together)


def test_rotation_keeps_small_channels_beside_a_huge_one(engine):
    plain, x = Linear(512, 64, bias=False), torch.randn(8, 512)
    x[:, 3] = 100
    steps = x.abs().amax(1, keepdim=True) / 127
    unrotated_error = (plain((x / steps).round() * steps) - plain(x)).std()
    assert (quantise(plain, engine)(x) - plain(x)).std() < unrotated_error / 2


@given(st.integers(0, 20), st.integers(2, 100), st.sampled_from(["layer", "rms"]))
def test_add_and_norm(engine, rows, width, kind):
    plain = randomise(Norm(Config(1, width, 1, norm=kind)))
    x, update = torch.randn(2, rows, width)
    torch.testing.assert_close(
        quantise(plain, engine)(x, update), plain(x, update), atol=1e-4, rtol=1e-4
    )


def test_tables(engine):
    plain, ids = Embedding(5000, 8), torch.randint(5000, (3, 700))
    plain.weight.data[ids[0, 0]] = 0
    torch.testing.assert_close(quantise(plain, engine)(ids), plain(ids), atol=5e-5, rtol=0)


@given(
    st.lists(st.lists(st.integers(0, 40), min_size=3, max_size=3), min_size=1, max_size=3),
    st.integers(1, 40),
    st.booleans(),
    st.sampled_from(["learned", "relative"]),
)
@torch.no_grad()
def test_attention_over_a_growing_cache(engine, steps, head_width, causal, positions):
    config = Config(1, 8, 3, head_width=head_width, positions=positions, relative_reach=20)
    plain = MultiHeadAttention(config, causal=causal).attend.eval()
    quantised, exact, cache = quantise(plain, engine), Quantiser(engine).float32(plain), Cache()
    for counts in steps:
        grown = cache.extend(counts)
        inputs = torch.randn(sum(counts), 9, head_width).chunk(3, dim=1)
        cached = Packed(counts, causal=causal, seen=grown.seen, cells=grown.cells)
        for layout in (cached, Packed(counts, causal=causal)):
            expected = plain(inputs[0], *plain.cache(*inputs[1:], layout), layout)
            torch.testing.assert_close(exact(*inputs, layout), expected)
            torch.testing.assert_close(quantised(*inputs, layout), expected, atol=5e-3, rtol=0)


@given(st.integers(1, 5), st.integers(8, 500))
def test_ranking(engine, rows, width):
    logits, quantised = torch.randn(rows, width) * 30, KernelRanker(engine)
    assert quantised.best(logits, 8) == Ranker().best(logits, 8)
    assert quantised.normalisers(logits) == pytest.approx(Ranker().normalisers(logits), abs=1e-4)


@pytest.mark.parametrize(
    "x", [torch.ones(2, 7), torch.ones(2, 8).double(), torch.ones(8, device="meta")]
)
def test_tensors_that_a_kernel_would_misread_never_reach_it(engine, x):
    for plain in (Linear(8, 4), Norm(Config(1, 8))):
        with pytest.raises(CrossheadError, match="takes float32 on the CPU"):
            quantise(plain, engine)(x)


@pytest.mark.parametrize("lengths", [[3], [9], [6, -1], [2**62, 2**62]])
def test_a_layout_that_does_not_fit_the_tensors_is_refused(engine, lengths):
    attend = quantise(MultiHeadAttention(Config(1, 8, 2)).attend, engine)
    with pytest.raises(ValueError, match=r"layout|negative"):
        attend(*torch.ones(3, 5, 2, 4), Packed(lengths))


def test_a_quantised_primitive_is_not_copied(engine):
    with pytest.raises(CrossheadError, match="float32"):
        copy.deepcopy(quantise(Linear(8, 4), engine))


def test_a_table_gives_the_same_rows_for_any_kind_of_ids(instruction_set):
    weight, ids = torch.randn(9, 21), torch.tensor([[8, 0, 3], [3, 1, 2]])
    table = QuantisedEmbedding(weight)
    torch.testing.assert_close(table(ids), weight[ids], atol=1e-4, rtol=0)
    assert torch.equal(table(ids), table(ids.int()))
    assert torch.equal(table(ids.T), table(ids).transpose(0, 1))
    for outside in (-1, 9):
        with pytest.raises(IndexError):
            table(torch.tensor([outside]))


def test_the_version_names_the_kernels_that_run(command, instruction_set):
    status, output, _ = command("--version")
    lines = output.splitlines()
    assert (status, lines[0]) == (0, f"crosshead {crosshead.__version__}")
    assert lines[-1] == f"kernels {instruction_set}"


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (ModuleNotFoundError("gone", name=kernels.EXTENSION), "this install has none"),
        (ModuleNotFoundError("No module named 'its_backend'", name="its_backend"), "its_backend"),
        (ImportError("GLIBCXX_3.4.99 not found", name=kernels.EXTENSION), "GLIBCXX_3.4.99"),
    ],
)
def test_kernels_that_fail_to_load_say_why(error, said, monkeypatch, caplog):
    monkeypatch.setattr(kernels, "extension", Mock(side_effect=error))
    assert Runtime("int4").precision == "float32"
    assert "No int4 kernels" in caplog.text
    assert said in caplog.text
