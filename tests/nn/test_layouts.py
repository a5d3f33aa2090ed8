"""No position sees the future or the padding; padded, packed and cached runs agree."""

from dataclasses import replace
from functools import cache

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils.rnn import pad_sequence

from crosshead.nn import (
    Cache,
    Config,
    Decoder,
    Encoder,
    EncoderDecoder,
    Packed,
    SequenceClassifier,
    causal_mask,
)

from ..tiny import randomise

BASE = Config(vocab_size=12, width=16, heads=2, layers=2)
CONFIGS = [
    BASE,
    replace(BASE, positions="learned", pre_norm=False, position_offset=2, unnumbered_token=1),
    replace(
        BASE, positions="relative", relative_buckets=8, relative_reach=6, norm="rms", gated=True
    ),
]
configs = st.sampled_from(CONFIGS)
sequence = st.lists(st.integers(0, 11), min_size=1, max_size=9).map(torch.tensor)
sequences = st.lists(sequence, min_size=1, max_size=4)
pairs = st.lists(st.tuples(sequence, sequence), min_size=1, max_size=4)


@cache
def built(kind, config):
    return randomise(kind(config))


def close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-5, rtol=1e-5)


def padded(rows, side="right", filler=7):
    ids = pad_sequence(rows, batch_first=True, padding_value=filler, padding_side=side)
    ones = [torch.ones_like(row) for row in rows]
    return ids, pad_sequence(ones, batch_first=True, padding_side=side).bool()


def packed(rows):
    return torch.cat(rows), Packed([len(row) for row in rows])


@given(configs, sequence, sequence, st.data())
def test_no_position_sees_the_future(config, source, target, data):
    model, cut = built(EncoderDecoder, config), data.draw(st.integers(0, len(target) - 1))
    other = torch.cat([target[:cut], (target[cut:] + 1) % 12])
    before, after = (model(source[None], one[None])[0] for one in (target, other))
    assert torch.equal(before[:cut], after[:cut])
    assert not torch.equal(before[cut], after[cut])


@given(configs, pairs, st.sampled_from(["left", "right"]), st.integers(0, 11))
def test_alone_padded_and_packed_agree(config, examples, side, filler):
    model, (sources, targets) = (
        built(EncoderDecoder, config),
        map(list, zip(*examples, strict=True)),
    )
    alone = torch.cat([model(source[None], target[None])[0] for source, target in examples])
    (src, src_mask), (tgt, tgt_mask) = padded(sources, side, filler), padded(targets, side, filler)
    close(model(src, tgt, src_mask, tgt_mask)[tgt_mask], alone)
    explicit = tgt_mask[:, None] & causal_mask(tgt.shape[1])
    close(model(src, tgt, src_mask[:, None], explicit)[tgt_mask], alone)
    (src, src_mask), (tgt, tgt_mask) = packed(sources), packed(targets)
    close(model(src, tgt, src_mask, tgt_mask), alone)


@given(configs, pairs)
def test_packed_and_padded_give_the_same_gradients(config, examples):
    model, (sources, targets) = (
        built(EncoderDecoder, config),
        map(list, zip(*examples, strict=True)),
    )
    (src, src_mask), (tgt, tgt_mask) = padded(sources), padded(targets)
    expected = model(src, tgt, src_mask, tgt_mask)[tgt_mask].sin().mean()
    (src, src_mask), (tgt, tgt_mask) = packed(sources), packed(targets)
    actual = model(src, tgt, src_mask, tgt_mask).sin().mean()
    close(*(torch.autograd.grad(loss, list(model.parameters())) for loss in (actual, expected)))


@given(st.sampled_from([CONFIGS[0], CONFIGS[2]]), st.data())
@torch.no_grad()
def test_cached_steps_agree_while_sequences_join_fork_and_leave(config, data):
    model, source_cache, target_cache, live = built(EncoderDecoder, config), Cache(), Cache(), []
    for _ in range(6):
        kept = data.draw(st.lists(st.integers(0, len(live) - 1), max_size=4)) if live else []
        joining = data.draw(st.lists(sequence, min_size=not kept, max_size=2))
        live = [live[index] for index in kept] + [(source, source[:0]) for source in joining]
        new = [data.draw(sequence)[:3] for _ in live]
        live = [(src, torch.cat([tgt, more])) for (src, tgt), more in zip(live, new, strict=True)]

        source_cache.select(kept)
        target_cache.select(kept)
        memory = model.encode(*packed(joining)) if joining else torch.empty(0, 16)
        src_mask = source_cache.extend([0] * len(kept) + [len(source) for source in joining])
        tgt_mask = target_cache.extend([len(more) for more in new])
        whole = [model(src[None], tgt[None])[0] for src, tgt in live]
        expected = torch.cat([one[-len(more) :] for one, more in zip(whole, new, strict=True)])
        close(model.decode(memory, src_mask, torch.cat(new), tgt_mask), expected)


def test_the_cache_reuses_the_slots_of_finished_sequences():
    cache = Cache()
    for _ in range(200):
        cache.select([])
        layout = cache.extend([10])
    assert layout.cells.table.max() < 40


@pytest.mark.parametrize("kind", [Encoder, Decoder, EncoderDecoder])
@given(configs, sequences, st.sampled_from([None, "mean"]), st.sampled_from(["left", "right"]))
def test_a_classifier_on_any_body_ignores_the_layout(kind, config, rows, pooling, side):
    model = SequenceClassifier(built(kind, config), labels=3, pooling=pooling).eval()
    alone = torch.cat([model(row[None]) for row in rows])
    close(model(*padded(rows, side)), alone)
    close(model(*packed(rows)), alone)


def test_an_explicit_target_mask_is_used_as_given():
    decoder, ids = built(Decoder, BASE), torch.tensor([[1, 2, 3], [1, 2, 4]])
    peeking = decoder(ids, tgt_mask=torch.ones(1, 3, 3))
    assert not torch.allclose(peeking[0, 0], peeking[1, 0])


@pytest.mark.parametrize(
    ("ids", "mask", "message"),
    [
        ((3,), None, "batch, tokens"),
        ((2, 3), torch.ones(3, 3), "mask for ids"),
        ((2, 3), torch.ones(2, 1, 1, 3), "mask for ids"),
        ((4,), Packed([2, 3]), "packed ids"),
        ((1, 1025), None, "max_positions"),
    ],
)
def test_shapes_that_cannot_be_meant_are_refused(ids, mask, message):
    with pytest.raises(ValueError, match=message):
        built(Encoder, BASE)(torch.zeros(ids, dtype=torch.long), mask)
