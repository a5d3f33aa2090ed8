"""Rotary positions, grouped keys and windows give transformers' logits in every layout and file."""

import json
from types import SimpleNamespace

import pytest
import torch
import transformers

import crosshead
from crosshead import CrossheadError
from crosshead.checkpoints import memory
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.checkpoints.filling import Filler
from crosshead.nn import (
    Cache,
    Config,
    Decoder,
    Encoder,
    EncoderDecoder,
    LanguageModel,
    LayerSpec,
    Packed,
)
from crosshead.nn.packed import LOCAL_QUERIES

from .. import tiny

LONG = 2 * LOCAL_QUERIES + 9  # local layers take their queries in blocks


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def both(folder, kind, **settings):
    theirs = tiny.write(folder, kind, **settings)
    return crosshead.load_model(folder)[0], theirs


@pytest.mark.parametrize("kind", [*tiny.DECODERS, "modernbert", "modernbert-biased", "mpnet"])
def test_long_texts_padded_and_packed(tmp_path, kind):
    limit = "n_positions" if "gpt2" in kind else "max_position_embeddings"
    ours, theirs = both(tmp_path, kind, **{limit: LONG + 2})
    lengths = [LONG, 1, 23]
    ids, mask = tiny.batch(kind, lengths)
    expected = theirs(ids, attention_mask=mask).logits[mask]
    assert_close(ours(ids, mask)[mask], expected)
    assert_close(ours(ids[mask], Packed(lengths)), expected)


@pytest.mark.parametrize("kind", tiny.DECODERS)
@pytest.mark.parametrize(
    "steps",
    [[(1, 1)] * 30, [(25, 2), (1, 9), (3, 1), (18, 30), (1, 6)]],
    ids=["token by token", "in chunks"],
)
def test_cached(tmp_path, kind, steps):
    ours, theirs = both(tmp_path, kind)
    ids, _ = tiny.batch(kind, (48, 48))
    expected, cache, read = theirs(ids).logits, Cache(), torch.zeros(2, 1)
    for counts in steps:
        start, read = read, read + torch.tensor(counts)[:, None]
        new = (start <= torch.arange(48)) & (torch.arange(48) < read)
        assert_close(ours(ids[new], cache.extend(counts)), expected[new])


def test_a_forked_cache_goes_on_past_the_window(tmp_path):
    ours, theirs = both(tmp_path, "gemma3")
    ids, _ = tiny.batch("gemma3", (60, 60))
    ids[1, :30] = ids[0, :30]
    expected, cache = theirs(ids).logits, Cache()
    ours(ids[0, :30], cache.extend([30]))
    cache.select([0, 0])
    for place in range(30, 60):
        assert_close(ours(ids[:, place], cache.extend([1, 1])), expected[:, place])


def test_a_local_layer_caches_its_window_and_only_the_key_value_heads(tmp_path, monkeypatch):
    ours, _ = both(tmp_path, "gemma3")
    shapes, real = {}, Cache.tensors

    def tensors(self, owner, like):
        keys, values = real(self, owner, like)
        shapes[owner.window] = keys.shape
        return keys, values

    monkeypatch.setattr(Cache, "tensors", tensors)
    cache = Cache()
    for token in torch.randint(5, 99, (120, 1)):
        ours(token, cache.extend([1]))
    assert shapes[5][0] < 80 < 120 <= shapes[None][0]
    assert shapes[5][1:] == shapes[None][1:] == (1, 8)


@pytest.mark.parametrize("kind", ["llama", "mistral", "qwen2", "qwen3", "gemma3", "modernbert"])
def test_every_head_that_transformers_gives_a_family_is_ours_too(tmp_path, kind):
    tiny.write(tmp_path, kind, None)
    family, auto = Checkpoint(tmp_path).family, transformers.models.auto.modeling_auto
    jobs = ["CAUSAL_LM", "MASKED_LM", "QUESTION_ANSWERING"]
    jobs += ["SEQUENCE_CLASSIFICATION", "TOKEN_CLASSIFICATION"]
    theirs = {
        getattr(auto, f"MODEL_FOR_{job}_MAPPING_NAMES").get(family.model_type) for job in jobs
    }
    assert {layout.architecture for layout in family.heads.values()} == theirs - {None}


ROPE_4 = {key: value for key, value in tiny.LLAMA3.items() if key != "rope_theta"}
OLD_SPELLINGS = {
    "llama3": {"rope_theta": 500.0, "rope_scaling": ROPE_4},
    "qwen2": {"rope_theta": 10_000.0, "rope_scaling": None},
    "gemma3": {
        "rope_theta": 1000.0,
        "rope_local_base_freq": 100.0,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        "sliding_window_pattern": 2,
    },
    "modernbert": {"global_rope_theta": 160_000.0, "local_rope_theta": 10_000.0},
}


@pytest.mark.parametrize("kind", OLD_SPELLINGS)
def test_a_config_as_transformers_4_wrote_it(tmp_path, kind):
    theirs = tiny.write(tmp_path, kind)
    tiny.edit(tmp_path / "config.json", rope_parameters=..., layer_types=..., **OLD_SPELLINGS[kind])
    tiny.assert_parity(crosshead.load_model(tmp_path)[0], theirs, kind)


@pytest.mark.parametrize(
    ("kind", "changes", "named"),
    [
        ("qwen2", {"rope_scaling": {"type": "yarn", "factor": 4.0}}, "yarn"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("gemma3", {"final_logit_softcapping": 30.0}, "final_logit_softcapping"),
        ("qwen3", {"layer_types": ["linear_attention"] * 2}, "layer_types"),
    ],
)
def test_a_setting_that_we_lack_is_refused_by_name(tmp_path, kind, changes, named):
    tiny.write(tmp_path, kind)
    tiny.edit(tmp_path / "config.json", **changes)
    with pytest.raises(CrossheadError, match=named):
        crosshead.load_model(tmp_path)


@pytest.mark.parametrize("kind", ["llama", "qwen2", "gemma3", "modernbert", "mpnet", "m2m100"])
def test_bfloat16_shards_load_and_are_saved_whole(tmp_path, kind):
    shards, saved = tmp_path / "shards", tmp_path / "saved"
    original = tiny.write(shards, kind)
    (shards / "model.safetensors").unlink()
    original.bfloat16().save_pretrained(shards, max_shard_size="4KB")
    assert len(list(shards.glob("model-*.safetensors"))) > 2
    ours, tokenizer = crosshead.load_model(shards)
    crosshead.save(ours, tokenizer, saved)
    for folder in (shards, saved):
        theirs = type(original).from_pretrained(folder, dtype=torch.float32)
        tiny.assert_parity(ours, theirs, kind)


@pytest.mark.parametrize("kind", ["llama", "gemma3"])
def test_a_task_in_float32_widens_bfloat16_weights(tmp_path, kind):
    original = tiny.write(tmp_path, kind)
    original.bfloat16().save_pretrained(tmp_path)
    ours = crosshead.load(tmp_path, task="generate", precision="float32").model
    tiny.assert_parity(ours, type(original).from_pretrained(tmp_path, dtype=torch.float32), kind)


@pytest.mark.parametrize("kind", ["llama3", "mistral", "qwen3", "gemma3", "modernbert", "mpnet"])
def test_a_saved_body_opens_in_transformers(tmp_path, kind):
    tiny.write(tmp_path / "original", kind)
    body, tokenizer = crosshead.load_body(tmp_path / "original")
    crosshead.save(body, tokenizer, tmp_path / "saved")
    ids, _ = tiny.batch(kind, (20, 20))
    theirs = transformers.AutoModel.from_pretrained(tmp_path / "saved")
    assert_close(body(ids), theirs(ids).last_hidden_state)


@pytest.mark.parametrize(
    "build", [Encoder, lambda config: Decoder(config, cross_attention=False), EncoderDecoder]
)
def test_a_body_with_a_spec_for_each_layer_round_trips(tmp_path, build):
    layers = (
        LayerSpec(key_value_heads=1, window=3, rotary_base=50.0, attention_bias=(True, False)),
        LayerSpec(query_key_norm=True, output_norms=True, rotary_scaling=(4.0, 8.0, 32.0), scale=1),
    )
    config = Config(100, 16, 4, layers, positions="rotary", norm="rms", gated=True)
    ours = tiny.randomise(LanguageModel(build(config)))
    crosshead.save(ours, tiny.letters(), tmp_path / "first")
    crosshead.save(*crosshead.load_model(tmp_path / "first"), tmp_path / "second")
    again, _ = crosshead.load_model(tmp_path / "second")
    assert again.body.config == config
    inputs = [torch.randint(5, 99, (2, 12))] * (2 if build is EncoderDecoder else 1)
    assert torch.equal(again(*inputs), ours(*inputs))


def write_hollow(folder, kind, **sizes):
    """A large checkpoint whose weights are a hole in the file, and so take no room on the disk."""
    small = tiny.write(folder, kind)
    tiny.edit(folder / "config.json", **sizes)
    with torch.device("meta"):
        large = type(small)(transformers.AutoConfig.from_pretrained(folder))
    header, end = {}, 0
    for name, tensor in large.named_parameters():
        start, end = end, end + 2 * tensor.numel()
        header[name] = {"dtype": "BF16", "shape": tensor.shape, "data_offsets": [start, end]}
    encoded = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(encoded).to_bytes(8, "little") + encoded)
        file.truncate(file.tell() + end)


@pytest.mark.parametrize("twice", [False, True], ids=["tied", "tied and stored twice"])
def test_a_model_too_large_is_refused_before_it_is_read(tmp_path, monkeypatch, twice):
    write_hollow(tmp_path, "llama", vocab_size=12_500_000, tie_word_embeddings=not twice)
    tiny.edit(tmp_path / "config.json", tie_word_embeddings=True)
    monkeypatch.setattr(memory, "free_bytes", lambda device: 500_000_000)
    monkeypatch.setattr(Filler, "_read", lambda *arguments: pytest.fail("a tensor was read"))
    sizes = r"needs 1\.8 GB of memory in float32, and 0\.5 GB is free"
    with pytest.raises(CrossheadError, match=sizes):
        crosshead.load_model(tmp_path)
    with pytest.raises(CrossheadError, match=sizes):
        crosshead.load(tmp_path, task="generate", precision="float32")


@pytest.mark.parametrize(("limit", "free"), [("max", 8e9), ("3000000000", 2e9), ("1000", 0)])
def test_free_memory_is_within_a_containers_limit(tmp_path, monkeypatch, limit, free):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=8 * 10**9))
    used = SimpleNamespace(rss=10**9, vms=10**9)
    monkeypatch.setattr("psutil.Process.memory_info", lambda self: used)
    path = tmp_path / memory.CONTAINER_LIMITS[0]
    path.parent.mkdir(parents=True)
    path.write_text(f"{limit}\n")
    assert memory.free_bytes(torch.device("cpu"), tmp_path) == free
