"""The building blocks."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from crosshead import nn

CONFIG = nn.Config(vocab_size=20, width=16, heads=2, layers=2)
IDS = torch.tensor([[3, 1, 4, 1, 5, 9], [2, 7, 8, 0, 0, 0]])
MASK = IDS != 0

DEFAULTS = {
    **{"width": 512, "heads": 8, "layers": 6, "feed_forward_width": None, "head_width": None},
    **{"pre_norm": True, "norm": "layer", "norm_epsilon": 1e-5, "activation": "relu"},
    **{"gated": False, "bias": True, "scale_scores": True, "scale_scores_by_depth": False},
    **{"scale_embeddings": True, "scale_output": False, "embedding_norm": False, "segments": 0},
    **{"positions": "sinusoidal", "max_positions": 1024, "position_offset": 0},
    **{"unnumbered_token": None, "relative_buckets": 32, "relative_reach": 128, "dropout": 0.1},
    **{"embedding_dropout": None, "attention_dropout": 0.0, "activation_dropout": 0.0},
    **{"decoder_layers": None, "decoder_heads": None, "decoder_feed_forward_width": None},
    **{"decoder_vocab_size": None, "start_token": 0, "end_token": None, "origin": {}},
}
# Each changes what a model computes, given the switches before it.
SWITCHES = [
    *({"activation": one} for one in ("gelu", "gelu_tanh", "silu", "tanh")),
    *({name: False} for name in ("pre_norm", "bias", "scale_scores", "scale_embeddings")),
    *({name: True} for name in ("gated", "scale_scores_by_depth", "scale_output")),
    *({f"{name}_dropout": 0.5} for name in ("embedding", "attention", "activation")),
    *({name: 4} for name in ("feed_forward_width", "head_width", "decoder_feed_forward_width")),
    *({name: 1} for name in ("decoder_layers", "decoder_heads", "segments", "unnumbered_token")),
    {"dropout": 0.5},
    {"embedding_norm": True},
    {"norm": "rms"},
    {"norm_epsilon": 0.5},
    {"decoder_vocab_size": 20},
    {"positions": "learned"},
    {"positions": "learned", "position_offset": 2},
    {"positions": "relative"},
    {"positions": "relative", "relative_buckets": 8},
    {"positions": "relative", "relative_buckets": 8, "relative_reach": 5},
]


def close(actual, expected):
    assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_config_keeps_its_defaults():
    config = nn.Config(100)
    assert {name: getattr(config, name) for name in DEFAULTS} == DEFAULTS
    assert nn.Config(20, 16, 2, 2) == CONFIG
    assert replace(CONFIG, decoder_layers=5).for_decoder().layers == 5


def logits_with(switches):
    torch.manual_seed(0)
    config = replace(CONFIG, **{"dropout": 0.0, **switches})
    return nn.LanguageModel(nn.EncoderDecoder(config))(IDS, IDS)


def test_a_seed_decides_the_model():
    assert torch.equal(logits_with({}), logits_with({}))


@pytest.mark.parametrize("switches", SWITCHES, ids=str)
def test_a_switch_changes_the_model(switches):
    before = dict(list(switches.items())[:-1])
    assert not torch.equal(logits_with(switches), logits_with(before))


def test_what_cannot_be_meant_is_a_value_error():
    encoder = nn.Encoder(replace(CONFIG, positions="learned", max_positions=6))
    for wrong in (
        lambda: nn.Config(20, 16, 3),
        lambda: nn.Config(20, activation="no such activation"),
        lambda: encoder(IDS, MASK[:, :4]),
        lambda: encoder(IDS.repeat(1, 2)),
        lambda: encoder(IDS[0], nn.Packed([2, 2])),
        lambda: nn.SequenceClassifier(encoder, 2, pooling="no such pooling"),
    ):
        with pytest.raises(ValueError):  # noqa: PT011
            wrong()


def test_attention():
    query, key, value = torch.randn(3, 1, 5, 16)
    products, bias = query @ key.transpose(1, 2), torch.randn(5, 5)
    output, weights = nn.attention(query, key, value)
    close(weights, (products / 4).softmax(-1))
    close(output, weights @ value)
    close(
        nn.attention(query, key, value, scale=0.1, bias=bias)[1], (products / 10 + bias).softmax(-1)
    )
    assert not torch.allclose(nn.attention(query, key, value, dropout=0.5)[0], output)

    mask = nn.causal_mask(5, "cpu")
    assert torch.equal(mask, torch.ones(1, 5, 5, dtype=torch.bool).tril())
    for given in (mask, mask.long(), mask.float()):
        assert torch.equal(nn.attention(query, key, value, given)[1] > 0, mask)
    assert not nn.attention(query, key, value, mask=torch.zeros(5, 5))[0].any()

    module = nn.DotProductAttention(0.1, 0.5).eval()
    expected = nn.attention(query, key, value, mask, scale=0.1, bias=bias)
    close(module(query, key, value, mask, bias), expected)
    assert not torch.allclose(module.train()(query, key, value, mask, bias)[0], expected[0])


def test_multi_head_attention():
    x, memory = torch.randn(2, 4, 16), torch.randn(2, 6, 16)
    for attention in (nn.MultiHeadAttention(CONFIG), nn.MultiHeadAttention(CONFIG, cross=True)):
        real = memory[1:, :3]
        close(attention(x, memory, memory, MASK)[1:], attention(x[1:], real, real))
    attention = nn.MultiHeadAttention(CONFIG, causal=True, depth=2)
    first = x[:, :2]
    close(
        attention(query=x, key=x, value=x, mask=nn.causal_mask(4))[:, :2],
        attention(first, first, first, nn.causal_mask(2)),
    )


def test_an_attention_of_your_own():
    class Silent(torch.nn.Module):
        def forward(self, query, key, value, mask, bias):
            shapes.append(tuple(query.shape))
            output, weights = nn.attention(query, key, value, mask)
            return output * 0, weights

    shapes, attention = [], nn.MultiHeadAttention(replace(CONFIG, bias=False))
    assert isinstance(attention.attend.dot_product, nn.DotProductAttention)
    attention.attend.dot_product, x = Silent(), torch.randn(3, 5, 16)
    assert not attention(x, x, x).any()
    assert shapes == [(3, 2, 5, 8)]


def test_embeddings_and_sublayers():
    embeddings = nn.Embeddings(replace(CONFIG, segments=2)).eval()
    x = embeddings(IDS)
    assert x.shape == (2, 6, 16)
    assert not torch.allclose(x[0, 1], x[0, 3])  # one token, in two places
    close(embeddings(IDS, None, torch.zeros_like(IDS)), x)
    assert not torch.allclose(embeddings(IDS, segments=torch.ones_like(IDS)), x)
    close(embeddings(IDS.roll(3, 1), MASK.roll(3, 1))[1, 3:], x[1, :3])  # padding on the left

    feed_forward = nn.FeedForward(CONFIG).eval()
    close(feed_forward(x)[:, 2:], feed_forward(x[:, 2:]))

    def norm(x):
        return torch.nn.functional.layer_norm(x, (16,))

    close(nn.Residual(CONFIG).eval()(x, torch.sin), x + norm(x).sin())
    close(nn.Residual(replace(CONFIG, pre_norm=False)).eval()(x, torch.sin), norm(x + x.sin()))


def test_layers():
    x, memory = torch.randn(2, 2, 6, 16)
    layer = nn.EncoderLayer(CONFIG, depth=2).eval()
    close(layer(x, MASK)[1:, :3], layer(x[1:, :3]))
    assert not torch.allclose(layer(x)[:, :3], layer(x[:, :3]))

    layer = nn.DecoderLayer(CONFIG).eval()
    close(layer(x, memory, MASK, None)[1:, :2], layer(x[1:, :2], memory[1:, :3]))
    assert not torch.allclose(layer(x, memory), layer(x, -memory))
    alone = nn.DecoderLayer(CONFIG, cross_attention=False).eval()
    close(alone(x)[:, :2], alone(x[:, :2]))


def test_an_encoder_takes_every_form_of_mask():
    encoder = nn.Encoder(CONFIG).eval()
    assert encoder.config == CONFIG
    expected = torch.cat([encoder(IDS[:1])[0], encoder(IDS[1:, :3])[0]])
    for mask in (MASK, MASK.long(), MASK.float(), MASK[:, None], MASK[:, None].expand(2, 6, 6)):
        close(encoder(IDS, mask)[MASK], expected)
    packed, rows = nn.Packed([6, 3]), torch.tensor([0, 6])
    assert list(packed.lengths) == [6, 3]
    close(encoder(IDS[MASK], packed), expected)
    close(encoder(IDS[MASK], packed, rows=rows), expected[rows])


def test_a_decoder_is_causal_unless_told_otherwise():
    decoder = nn.Decoder(CONFIG, cross_attention=False).eval()
    expected = decoder(IDS)
    close(decoder(IDS[:, :2]), expected[:, :2])
    close(decoder(IDS, None, None, nn.causal_mask(6)), expected)
    close(decoder(IDS, tgt_mask=MASK)[MASK], expected[MASK])
    close(decoder(IDS[MASK], tgt_mask=nn.Packed([6, 3])), expected[MASK])
    assert not torch.allclose(decoder(IDS, tgt_mask=torch.ones(1, 6, 6)), expected)


def test_the_cache():
    decoder, cache = nn.Decoder(CONFIG, cross_attention=False).eval(), nn.Cache()
    decoder(IDS[MASK], tgt_mask=cache.extend([6, 3]))
    cache.select([1, 1])
    steps = decoder(torch.tensor([5, 6]), tgt_mask=cache.extend([1, 1]))
    close(steps, decoder(torch.tensor([[2, 7, 8, 5], [2, 7, 8, 6]]))[:, -1])


def test_an_encoder_decoder_and_its_trace():
    model, target = nn.EncoderDecoder(CONFIG).eval(), IDS[:, :4]
    hidden = model(IDS, target, MASK, None)
    close(model.decode(model.encode(IDS, MASK), MASK, target, None), hidden)
    close(model.decoder(target, model.encoder(IDS, MASK), MASK), hidden)
    close(model(src=IDS[1:, :3], tgt=target[1:]), hidden[1:])

    output, weights = nn.trace_attention(model, IDS, target, src_mask=MASK)
    close(output, hidden)
    assert weights["encoder.layers.1.self_attention"].shape == (2, 2, 6, 6)
    assert not weights["decoder.layers.1.self_attention"].triu(1).any()
    assert weights["decoder.layers.0.cross_attention"].shape == (2, 2, 4, 6)
    assert not weights["decoder.layers.0.cross_attention"][1, ..., 3:].any()


@pytest.mark.parametrize("kind", [nn.Encoder, nn.Decoder, nn.EncoderDecoder])
def test_any_head_fits_any_body(kind):
    body = kind(CONFIG, cross_attention=False) if kind is nn.Decoder else kind(CONFIG)
    classifier = nn.SequenceClassifier(body, labels=["a", "b", "c"]).eval()
    assert (classifier.body, list(classifier.labels)) == (body, ["a", "b", "c"])
    assert classifier(IDS).shape == (2, 3)
    close(classifier(IDS, MASK, None)[1:], classifier(IDS[1:, :3]))
    assert nn.TokenClassifier(body, 9, dropout=0.0)(IDS, MASK).shape == (2, 6, 9)
    start, end = nn.SpanExtractor(body, dropout=0.0)(ids=IDS, mask=MASK)
    assert start.shape == end.shape == (2, 6)

    model = nn.LanguageModel(body).eval()
    if kind is nn.EncoderDecoder:
        logits = model(src=IDS, tgt=IDS, src_mask=MASK, tgt_mask=MASK)
        close(model(IDS, IDS, MASK, MASK), logits)
    else:
        logits = model(ids=IDS, mask=MASK, segments=None)
        close(model(IDS, MASK, None), logits)
    assert logits.shape == (2, 6, 20)
    logits.sum().backward()
    assert all(one.grad is not None for one in model.parameters())


def test_the_options_of_heads():
    def size(model):
        return sum(one.numel() for one in model.parameters())

    body = nn.Encoder(replace(CONFIG, dropout=0.0))
    assert size(nn.LanguageModel(body)) == size(body)
    assert size(nn.LanguageModel(body, tied=False, bias=True)) == size(body) + 20 * 17
    assert size(nn.LanguageModel(body, transform="gelu")) == size(body) + 16 * 17 + 2 * 16
    classifier = nn.SequenceClassifier(body, 3, pooler="tanh", bias=False, problem="multi_label")
    assert size(classifier) == size(body) + 16 * 17 + 3 * 16
    assert classifier.problem == "multi_label"

    hidden = body(IDS)
    pooled = {None: hidden[:, 0], "first": hidden[:, 0], "last": hidden[:, -1]}
    for pooling, vectors in (pooled | {"mean": hidden.mean(1)}).items():
        classifier = nn.SequenceClassifier(body, 3, pooling=pooling, dropout=0.0)
        state = classifier.state_dict()
        close(classifier(IDS), vectors @ state["output.weight"].T + state["output.bias"])
