"""The building blocks, called as programs call them."""

import pytest
import torch

from crosshead.nn import (
    Config,
    Decoder,
    DecoderLayer,
    Embeddings,
    Encoder,
    EncoderDecoder,
    EncoderLayer,
    FeedForward,
    LanguageModel,
    Residual,
    SequenceClassifier,
    SpanExtractor,
    TokenClassifier,
    causal_mask,
)

from ..tiny import randomise

config = Config(vocab_size=100, width=64, heads=4, layers=2)


def test_every_head_sits_on_the_same_body():
    encoder, ids = Encoder(config).eval(), torch.randint(100, (2, 7))
    classifier, tagger = SequenceClassifier(encoder, labels=3), TokenClassifier(encoder, labels=9)
    assert classifier.body is tagger.body is encoder
    assert encoder(ids, mask=None).shape == (2, 7, 64)
    assert torch.equal(classifier.eval()(ids), classifier.output(encoder(ids)[:, 0]))
    assert tagger(ids).shape == (2, 7, 9)
    assert [logits.shape for logits in SpanExtractor(encoder)(ids)] == [(2, 7), (2, 7)]
    assert LanguageModel(encoder)(ids).shape == (2, 7, 100)
    assert LanguageModel(Decoder(config, cross_attention=False))(ids).shape == (2, 7, 100)


def test_forward_is_encode_then_decode_and_causal_by_default():
    model = EncoderDecoder(config).eval()
    src, tgt, src_mask = torch.randint(100, (2, 7)), torch.randint(100, (2, 5)), torch.ones(2, 1, 7)
    memory = model.encode(src, src_mask)
    hidden = model.decode(memory, src_mask, tgt, causal_mask(5))
    assert torch.equal(hidden, model(src, tgt, src_mask[:, 0], None))
    assert torch.equal(hidden, model.decoder(tgt, memory, src_mask, None))
    assert LanguageModel(model)(src, tgt).shape == (2, 5, 100)


def test_small_blocks_keep_the_shape():
    x = Embeddings(config)(torch.randint(100, (2, 7)))
    assert Residual(config)(EncoderLayer(config)(x), FeedForward(config)).shape == (2, 7, 64)


@pytest.mark.parametrize("pre_norm", [True, False])
def test_the_decoder_layer_equals_pytorchs(pre_norm):
    ours = randomise(DecoderLayer(Config(100, 16, 4, pre_norm=pre_norm)))
    theirs = torch.nn.TransformerDecoderLayer(16, 4, 64, batch_first=True, norm_first=pre_norm)
    cross = ours.cross_attention
    for kind in ("weight", "bias"):
        stacked = torch.cat([getattr(cross.query, kind), getattr(cross.key_value, kind)])
        getattr(theirs.multihead_attn, f"in_proj_{kind}").data = stacked
        own = getattr(ours.self_attention.query_key_value, kind)
        getattr(theirs.self_attn, f"in_proj_{kind}").data = own
    theirs.self_attn.out_proj = ours.self_attention.output
    theirs.multihead_attn.out_proj = cross.output
    theirs.linear1, theirs.linear2 = ours.feed_forward.expand, ours.feed_forward.contract
    residuals = ours.self_residual, ours.cross_residual, ours.feed_forward_residual
    theirs.norm1, theirs.norm2, theirs.norm3 = (residual.norm for residual in residuals)

    x, memory, real = torch.randn(2, 5, 16), torch.randn(2, 7, 16), torch.rand(2, 7) < 0.8
    expected = theirs.eval()(x, memory, ~causal_mask(5)[0], memory_key_padding_mask=~real)
    torch.testing.assert_close(ours(x, memory, real, causal_mask(5)), expected, atol=1e-4, rtol=0)


def test_a_default_model_learns_to_copy():
    model = LanguageModel(EncoderDecoder(Config(10, 32, 2, 1, dropout=0.0)))
    optimiser = torch.optim.Adam(model.parameters(), 5e-3)
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, [170])  # so that it ends settled
    for _ in range(200):
        source = torch.randint(1, 10, (32, 5))
        logits = model(source, torch.nn.functional.pad(source[:, :-1], (1, 0)))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits.mT, source).backward()
        optimiser.step()
        schedule.step()
    assert (logits.argmax(-1) == source).float().mean() > 0.95


@pytest.mark.parametrize("wrong", [{"heads": 5}, {"layers": 0}, {"activation": "swish"}])
def test_a_wrong_config_names_the_fault(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        Config(100, **wrong)
