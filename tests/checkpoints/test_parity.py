"""Tiny random checkpoints give transformers' logits and gradients."""

import pytest
import torch

import crosshead
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.checkpoints.family import translate
from crosshead.checkpoints.saving import stored_form
from crosshead.nn import LanguageModel, Packed, SequenceClassifier

from .. import tiny


@pytest.mark.parametrize(("kind", "head"), tiny.EVERY_HEAD, ids=tiny.name_of)
def test_logits(tmp_path, kind, head, caplog):
    theirs = tiny.write(tmp_path, kind, head)
    ours, _ = crosshead.load_model(tmp_path)
    assert type(ours) is head
    tiny.assert_parity(ours, theirs, kind)
    assert not [record for record in caplog.records if record.name == "crosshead"]


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "gpt2", "t5", "bart", "marian"])
def test_a_bare_body(tmp_path, kind):
    theirs = tiny.write(tmp_path, kind, None)
    body, _ = crosshead.load_body(tmp_path)
    ids, _ = tiny.batch(kind, (9, 9))
    expected = theirs(ids, **({"decoder_input_ids": ids} if kind in tiny.END else {}))
    actual = body(ids, ids) if kind in tiny.END else body(ids)
    torch.testing.assert_close(actual, expected.last_hidden_state, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("kind", "head"),
    [("bert", SequenceClassifier), *((kind, LanguageModel) for kind in ("gpt2", "t5", "bart"))],
    ids=tiny.name_of,
)
def test_gradients(tmp_path, kind, head):
    theirs = tiny.write(tmp_path, kind, head)
    checkpoint = Checkpoint(tmp_path)
    ours, family = checkpoint.model(head), checkpoint.family
    for logits in tiny.both_logits(ours, theirs, kind):
        logits.log_softmax(-1)[..., 1].mean().backward()

    def stored_names(name):
        if name.startswith("body."):
            return family.body_names(name.removeprefix("body."), checkpoint.config)
        return translate(name, family.heads[head].names)

    trained = {name: one.grad for name, one in ours.named_parameters() if one.requires_grad}
    gradients = {stored_names(name): gradient for name, gradient in trained.items()}
    actual = stored_form(gradients, family, checkpoint.settings)
    expected = {name: parameter.grad for name, parameter in theirs.named_parameters()}
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-3)


def test_roberta_on_exactly_512_tokens_with_a_padding_token_inside(tmp_path):
    theirs = tiny.write(tmp_path, "roberta", max_position_embeddings=514)
    ours, _ = crosshead.load_model(tmp_path)
    ids, mask = tiny.batch("roberta", (512, 512, 20))
    ids[1:, 5] = 1
    expected = theirs(ids, attention_mask=mask).logits[mask]
    for actual in (ours(ids, mask)[mask], ours(ids[mask], Packed([512, 512, 20]))):
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["t5", "flan"])
def test_t5_with_a_config_as_transformers_4_wrote_it(tmp_path, kind):
    theirs = tiny.write(tmp_path, kind)
    old = dict.fromkeys(("scale_decoder_outputs", "dense_act_fn", "is_gated_act"), ...)
    tiny.edit(tmp_path / "config.json", tie_word_embeddings=... if kind == "t5" else False, **old)
    tiny.assert_parity(crosshead.load_model(tmp_path)[0], theirs, kind)
