"""Whole models in int8."""

import gc
from dataclasses import replace

import pytest
import torch

import crosshead
from crosshead import CrossheadError
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.decoding import Options, Request
from crosshead.nn import DotProductAttention, LanguageModel, Packed, SequenceClassifier
from crosshead.runtime import kernels
from crosshead.runtime.decoding import generate
from crosshead.runtime.settings import Runtime
from crosshead.runtime.threads import default_threads

from .. import published, tiny

SENTENCES = published.SENTENCES


@pytest.mark.parametrize("kind", tiny.CONFIGS)
@torch.no_grad()
def test_every_family_stays_near_float32(tmp_path, kind, instruction_set):
    tiny.write(tmp_path, kind, spread=0.1)  # wider weights make a random model chaotic
    checkpoint = Checkpoint(tmp_path)
    plain, quantised = (
        checkpoint.model(LanguageModel, one) for one in (None, Runtime("int8").convert)
    )
    ids, mask = tiny.batch(kind)
    times = 2 if kind in tiny.END else 1
    expected = plain(*[ids] * times, *[mask] * times)[mask]
    packed = quantised(*[ids[mask]] * times, *[Packed(mask.sum(1).tolist())] * times)
    limit = 0.04 if kind == "gemma3" else 0.03  # its norms after each sublayer scale errors up
    for actual in (packed, quantised(*[ids] * times, *[mask] * times)[mask]):
        assert (actual - expected).std() < limit * expected.std()


def test_scores_are_bit_identical_alone_in_any_batch_and_on_any_threads(instruction_set):
    two, three = (crosshead.load(published.SENTIMENT, threads=count) for count in (2, 3))
    texts = [*SENTENCES[:8], "word " * 300]
    alone = [two(text) for text in texts]
    assert two.precision == "int8"
    assert two(texts) == three(texts) == alone
    assert two(texts[::-1] * 3) == alone[::-1] * 3


@pytest.mark.parametrize("beams", [pytest.param(1, marks=pytest.mark.large), 5])
def test_translations_are_bit_identical_in_any_batch_and_on_any_threads(instruction_set, beams):
    two, single = (crosshead.load(published.T5, "translate", threads=count) for count in (2, 1))
    texts = SENTENCES[:7]
    whole = two(texts, target="de", beams=beams)
    for size, translate in ((1, two), (3, single)):
        parts = (texts[start : start + size] for start in range(0, len(texts), size))
        assert [one for part in parts for one in translate(part, target="de", beams=beams)] == whole


@pytest.mark.parametrize("precision", ["auto", "float32"])
@torch.no_grad()
def test_hi_to_gpt2_is_the_same_beside_a_long_prompt(precision):
    checkpoint, runtime = Checkpoint(published.GPT2), Runtime(precision)
    model, tokenizer = checkpoint.model(LanguageModel, runtime.convert), checkpoint.tokenizer()
    options = Options(max_new_tokens=12, end_tokens=())
    short, long = (
        Request((), tuple(tokenizer.encode(text).ids), options)
        for text in ("Hi", " ".join(SENTENCES))
    )
    alone, beside = (dict(generate(model, runtime, batch)) for batch in ([short], [short, long]))
    assert alone[0].tokens == beside[0].tokens


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "int8"])
def test_t5_with_feed_forward_outputs_near_100_000_is_finite(tmp_path, precision):
    theirs = tiny.write(tmp_path, "t5")
    theirs.encoder.block[0].layer[1].DenseReluDense.wo.weight.data *= 20_000
    theirs.save_pretrained(tmp_path)
    translate, peaks = crosshead.load(tmp_path, task="translate", precision=precision), []
    translate.model.body.encoder.layers[0].feed_forward.register_forward_hook(
        lambda module, inputs, output: peaks.append(output.abs().max())
    )
    assert -10 < translate("Good morning.", max_new_tokens=5).score < 0
    assert peaks[0] > 70_000


def test_an_int8_model_refuses_to_train_or_save_and_still_predicts(tmp_path, instruction_set):
    tiny.write(tmp_path, "bert", SequenceClassifier)
    classify = crosshead.load(tmp_path)
    model, before = classify.model, classify("text")
    assert isinstance(model, torch.nn.Module)
    attempts = [
        model.train,
        model.state_dict,
        lambda: torch.save(model, tmp_path / "model.pt"),
        lambda: crosshead.save(model, classify.tokenizer, tmp_path / "saved"),
    ]
    for attempt in attempts:
        with pytest.raises(CrossheadError, match='precision="float32"'):
            attempt()
    assert classify("text") == before


def test_float32_weights_do_not_pile_up_while_loading(tmp_path, instruction_set):
    tiny.write(tmp_path, "bert", SequenceClassifier, intermediate_size=41, num_hidden_layers=4)
    runtime, checkpoint, counts = Runtime("int8"), Checkpoint(tmp_path), []

    def convert(module, path):
        if getattr(module, "out_features", 0) == 41:
            parameters = [one for one in gc.get_objects() if type(one) is torch.nn.Parameter]
            counts.append(sum(one.shape == (41, 24) and not one.is_meta for one in parameters))
        return runtime.convert.for_model(checkpoint.config)(module, path)

    gc.collect()
    checkpoint.model(SequenceClassifier, replace(runtime.convert, for_model=lambda _: convert))
    assert counts == [1, 1, 1, 1]


def test_a_users_hook_and_attention_stay_in(tmp_path, instruction_set):
    class Blind(DotProductAttention):
        def forward(self, query, key, value, mask, bias):
            return torch.zeros_like(query), None

    tiny.write(tmp_path, "bert", SequenceClassifier)
    classify, weights = crosshead.load(tmp_path), []
    first, second = (layer.self_attention.attend for layer in classify.model.body.layers)
    before = classify("text").score
    first.dot_product.register_forward_hook(
        lambda module, inputs, output: weights.append(output[1])
    )
    assert classify("text").score == pytest.approx(before, abs=0.01)
    assert weights[0].shape == (1, 3, 4, 4)
    first.dot_product = second.dot_product = Blind()
    assert classify("text").scores == classify("tame").scores


def test_without_kernels_plain_pytorch_serves_and_one_line_says_so(tmp_path, monkeypatch, caplog):
    tiny.write(tmp_path, "bert", SequenceClassifier)
    monkeypatch.setenv(kernels.SETTING, "none")
    classify = crosshead.load(tmp_path)
    assert classify("text") == crosshead.load(tmp_path, precision="float32")("text")
    (record,) = (record for record in caplog.records if record.name == "crosshead")
    assert "plain PyTorch" in record.message


@pytest.mark.parametrize(
    "files",
    [
        {"sys/fs/cgroup/cpu.max": "200000 100000"},
        {
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "150000",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
        },
        {
            "proc/self/cgroup": "0::/pod/container",
            "sys/fs/cgroup/pod/cpu.max": "200000 100000",
            "sys/fs/cgroup/pod/container/cpu.max": "max 100000",
        },
    ],
)
def test_a_quota_of_2_of_64_cores_gives_2_threads(tmp_path, monkeypatch, files):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(64), raising=False)
    assert default_threads(tmp_path) == 64
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert default_threads(tmp_path) == 2


def test_pytorchs_thread_count_is_left_as_it_was(tmp_path):
    tiny.write(tmp_path, "bert", SequenceClassifier)
    before, during = torch.get_num_threads(), []
    classify = crosshead.load(tmp_path, precision="float32", threads=before + 1)
    classify.model.register_forward_hook(lambda *_: during.append(torch.get_num_threads()))
    classify("text")
    assert (during, torch.get_num_threads()) == ([before + 1], before)


@pytest.mark.parametrize("wrong", [{"precision": "int3"}, {"threads": 0}, {"device": "abacus"}])
def test_wrong_settings_are_named(wrong):
    with pytest.raises(CrossheadError, match=next(iter(wrong))):
        crosshead.load(published.SENTIMENT, **wrong)
