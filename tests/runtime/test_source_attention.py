"""The cross-attention that a search reports, against transformers' for the same tokens."""

from dataclasses import replace

import pytest
import torch
import transformers

import crosshead
from crosshead.runtime.decoding import generate

from .. import tiny

TEXTS = ["Fine.", "A much longer sentence than that one.", "Two dogs run."]


def outputs_of(task, texts, **options):
    plan = task.planner({"check": False, "split_sentences": False, **options})
    requests = [next(plan(text))[0] for text in texts]
    requests = [
        replace(one, options=replace(one.options, max_new_tokens=3 + len(one.source) % 5))
        for one in requests
    ]
    with task.predicting():
        found = dict(generate(task.model, task.runtime, requests))
    return [(request, found[index]) for index, request in enumerate(requests)]


@pytest.mark.parametrize("family", ["t5", "bart", "marian"])
@pytest.mark.parametrize(("beams", "hooked"), [(1, False), (3, False), (3, True)])
def test_it_is_that_of_the_output_that_won(tmp_path, family, beams, hooked):
    tiny.write(tmp_path, family)
    task = crosshead.load(tmp_path, task="translate", precision="float32")
    for layer in task.model.body.decoder.layers if hooked else ():  # so that no kernel runs
        layer.cross_attention.attend.dot_product.register_forward_hook(lambda *_: None)
    reference = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        tmp_path, attn_implementation="eager"
    )
    for request, output in outputs_of(task, TEXTS, beams=beams):
        layers = reference(
            input_ids=torch.tensor([request.source]),
            decoder_input_ids=torch.tensor([[*request.prompt, *output.tokens[:-1]]]),
            output_attentions=True,
        ).cross_attentions
        expected = layers[-2][0].mean(0).sum(0).tolist()
        assert output.source_attention == pytest.approx(expected, abs=1e-4)


def test_in_int8_it_is_the_same_alone_and_in_any_batch(tmp_path, instruction_set, monkeypatch):
    tiny.write(tmp_path, "t5")
    task = crosshead.load(tmp_path, task="translate")
    alone = [outputs_of(task, [text], beams=2)[0][1] for text in TEXTS]
    monkeypatch.setattr("crosshead.runtime.decoding.CPU_ROWS", 4)  # the third joins late
    assert [output for _, output in outputs_of(task, TEXTS, beams=2)] == alone
    for output in alone:
        assert sum(output.source_attention) == pytest.approx(len(output.tokens), abs=1e-3)


def test_bfloat16_reports_it_too(tmp_path):
    tiny.write(tmp_path, "t5")
    exact, rounded = (
        crosshead.load(tmp_path, task="translate", precision=one)("Fine.", max_new_tokens=1)
        for one in ("float32", "bfloat16")
    )
    assert exact.grounding < 1
    assert rounded.grounding == pytest.approx(exact.grounding, abs=0.05)
