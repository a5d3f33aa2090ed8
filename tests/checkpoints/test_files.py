"""Checkpoints as they are found: every layout loads, and every fault has a message."""

import json
import os

import pytest
import torch
from safetensors.torch import load_file, save_file

import crosshead
from crosshead import CrossheadError
from crosshead.nn import SequenceClassifier, TokenClassifier

from .. import tiny


def rewrite(folder, change):
    path = folder / "model.safetensors"
    save_file(change({name: one.clone() for name, one in load_file(path).items()}), path)


def renamed(old, new):
    return lambda tensors: {name.replace(old, new): tensor for name, tensor in tensors.items()}


def without(name):
    return lambda tensors: {key: tensor for key, tensor in tensors.items() if key != name}


def test_shards(tmp_path):
    theirs = tiny.write(tmp_path, "t5")
    (tmp_path / "model.safetensors").unlink()
    theirs.save_pretrained(tmp_path, max_shard_size="20KB")
    tiny.assert_parity(crosshead.load_model(tmp_path)[0], theirs, "t5")
    shard = sorted(tmp_path.glob("model-*"))[1]
    shard.unlink()
    with pytest.raises(CrossheadError, match=f"{shard.name} is missing"):
        crosshead.load_model(tmp_path)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("kind", ["bert", "marian"])
def test_pytorch_model_bin(tmp_path, kind, zipped):
    theirs = tiny.write(tmp_path, kind)
    (tmp_path / "model.safetensors").unlink()
    path = tmp_path / "pytorch_model.bin"
    torch.save(theirs.state_dict(), path, _use_new_zipfile_serialization=zipped)
    ours, _ = crosshead.load_model(tmp_path)
    path.write_bytes(path.read_bytes()[:-3000])  # the model must not lean on the file
    tiny.assert_parity(ours, theirs, kind)
    with pytest.raises(CrossheadError, match="damaged"):
        crosshead.load_model(tmp_path)


def test_code_in_a_pickle_is_never_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    tiny.write(tmp_path, "bert")
    (tmp_path / "model.safetensors").unlink()
    torch.save({"weight": MakesAFolder()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(CrossheadError, match="never runs code"):
        crosshead.load_model(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("bert", renamed("LayerNorm.weight", "LayerNorm.gamma")),
        ("bert", renamed("LayerNorm.bias", "LayerNorm.beta")),
        ("bert", renamed("bert.embeddings.word_embeddings", "cls.predictions.decoder")),
        ("bert", renamed("cls.predictions.bias", "cls.predictions.decoder.bias")),
        ("gpt2", renamed("transformer.", "")),
        ("gpt2", lambda tensors: tensors | {"transformer.h.0.attn.bias": torch.ones(1, 1, 4, 4)}),
        ("t5", renamed("shared", "lm_head")),
        ("t5", renamed("shared", "decoder.embed_tokens")),
        ("bart", renamed("model.shared", "model.encoder.embed_tokens")),
    ],
)
def test_other_spellings_load_alike_and_stay_tied(tmp_path, kind, change):
    theirs = tiny.write(tmp_path, kind)
    rewrite(tmp_path, change)
    ours, _ = crosshead.load_model(tmp_path)
    tiny.assert_parity(ours, theirs, kind)
    assert ours.output.weight is getattr(ours.body, "decoder", ours.body).embeddings.tokens.weight


def test_half_precision_files_and_an_absent_output_bias(tmp_path):
    theirs = tiny.write(tmp_path, "bart").half().float()
    theirs.final_logits_bias.zero_()
    rewrite(tmp_path, lambda tensors: {name: one.half() for name, one in tensors.items()})
    rewrite(tmp_path, without("final_logits_bias"))
    tiny.assert_parity(crosshead.load_model(tmp_path)[0], theirs, "bart")


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("bert", "bert.encoder.layer.1.attention.self.key.bias"),
        ("bert", "cls.predictions.transform.dense.weight"),
        ("bert-untied", "cls.predictions.decoder.weight"),
        ("flan", "lm_head.weight"),
        ("gpt2", "transformer.h.0.attn.c_attn.bias"),
    ],
)
def test_a_missing_or_misshapen_tensor_is_named(tmp_path, kind, name):
    tiny.write(tmp_path, kind)
    if kind == "flan":  # as published; transformers 5 writes it as tied
        tiny.edit(tmp_path / "config.json", tie_word_embeddings=False)
    rewrite(tmp_path, lambda tensors: tensors | {name: tensors[name][1:].clone()})
    with pytest.raises(CrossheadError, match=f"{name} has the shape"):
        crosshead.load_model(tmp_path)
    rewrite(tmp_path, without(name))
    with pytest.raises(CrossheadError, match=f"lack {name}"):
        crosshead.load_model(tmp_path)


@pytest.mark.parametrize("kept", [0, 5, 200, -1])
def test_a_cut_off_file(tmp_path, kept):
    tiny.write(tmp_path, "bert")
    path = tmp_path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(CrossheadError, match=r"model\.safetensors is cut off"):
        crosshead.load_body(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "mamba"}, "'mamba' model"),
        ({"model_type": ...}, "names no model_type"),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ({"add_cross_attention": True}, "add_cross_attention"),
        ({"is_decoder": True}, "is_decoder"),
        ({"auto_map": {"AutoModel": "mine.Model"}}, "auto_map"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"hidden_act": "mish"}, "'mish'"),
        ({"hidden_size": "wide"}, "'wide'"),
        ({"intermediate_size": -4}, "feed_forward_width"),
        ({"layer_norm_eps": "small"}, "norm_epsilon"),
        ({"hidden_dropout_prob": 7}, "dropout"),
        ({"num_attention_heads": 5}, "5 heads"),
        ({"num_hidden_layers": 10**9}, "limit"),
        ({"id2label": {"1": "a", "2": "b", "3": "c"}}, "id2label"),
    ],
)
def test_a_config_that_we_cannot_honour_is_refused_by_name(tmp_path, change, message):
    tiny.write(tmp_path, "bert", SequenceClassifier)
    tiny.edit(tmp_path / "config.json", **change)
    with pytest.raises(CrossheadError, match=message):
        crosshead.load(tmp_path)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_an_absent_or_garbled_file_is_named(tmp_path, name):
    tiny.write(tmp_path, "bert", SequenceClassifier)
    (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(CrossheadError, match=f"{name} is (not valid JSON|cut off|damaged)"):
        crosshead.load(tmp_path)
    (tmp_path / name).unlink()
    with pytest.raises(CrossheadError, match=f"there is no .*{name}"):
        crosshead.load(tmp_path)


def test_an_index_cannot_point_outside_its_folder(tmp_path):
    tiny.write(tmp_path / "model", "bert")
    (tmp_path / "model/model.safetensors").rename(tmp_path / "outside.safetensors")
    index = json.dumps({"weight_map": {"any": "../outside.safetensors"}})
    (tmp_path / "model/model.safetensors.index.json").write_text(index)
    with pytest.raises(CrossheadError, match="its own folder"):
        crosshead.load_body(tmp_path / "model")


def test_layers_that_the_config_leaves_out_are_mentioned(tmp_path, caplog):
    tiny.write(tmp_path, "bert")
    tiny.edit(tmp_path / "config.json", num_hidden_layers=1)
    crosshead.load_body(tmp_path)
    assert "no place for bert.encoder.layer.1" in caplog.text


@pytest.mark.parametrize(
    ("kind", "head", "task"),
    [
        ("bert", None, "classify"),
        ("bert", TokenClassifier, "classify"),  # its tensors have the very same names
        ("t5", crosshead.nn.LanguageModel, "classify"),
        ("bart", SequenceClassifier, "translate"),
    ],
)
def test_a_head_that_the_checkpoint_lacks_is_an_error(tmp_path, kind, head, task):
    tiny.write(tmp_path, kind, head)
    with pytest.raises(CrossheadError, match=r"has no .* head"):
        crosshead.load(tmp_path, task=task)
