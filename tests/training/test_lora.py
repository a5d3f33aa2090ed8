"""Adapters: ours load in PEFT, PEFT's load here, and both give the same model."""

import json

import peft
import pytest
import torch
import transformers

import crosshead
from crosshead import CrossheadError
from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.nn import LanguageModel, Packed, SequenceClassifier, SpanExtractor, TokenClassifier
from crosshead.runtime import kernels
from crosshead.training.initial_model.lora import add_adapters
from crosshead.training.optimisation import trainer
from crosshead.training.optimisation.recomputing import limit_activations

from .. import tiny
from . import toys

QUICK = {"lora": True, "lora_rank": 2, "batch_tokens": 128, "threads": 1, "learning_rate": 0.01}


def peft_adapter(folder, kind, head=LanguageModel, **settings):
    """Saves a base and a random adapter on it. Returns PEFT's model, which is not merged."""
    tiny.write(folder / "base", kind, head)
    (name,) = json.loads((folder / "base/config.json").read_text())["architectures"]
    base = getattr(transformers, name).from_pretrained(folder / "base")
    settings = {"r": 3, "lora_alpha": 5, "target_modules": "all-linear", **settings}
    model = peft.get_peft_model(base, peft.LoraConfig(fan_in_fan_out=kind == "gpt2", **settings))
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter.add_(0.1 * torch.randn_like(parameter))
    model.save_pretrained(folder / "adapter")
    return model.eval().base_model


@pytest.mark.parametrize(
    ("kind", "head", "settings"),
    [
        ("llama", LanguageModel, {"task_type": "CAUSAL_LM"}),
        ("llama", LanguageModel, {"use_rslora": True, "rank_pattern": {"v_proj": 2}}),
        ("llama", LanguageModel, {"use_dora": True, "alpha_pattern": {"layers.1.mlp.up_proj": 9}}),
        ("llama", LanguageModel, {"target_modules": ["embed_tokens", "k_proj"]}),
        ("llama", LanguageModel, {"target_modules": ["lm_head"]}),
        ("gemma3", LanguageModel, {"modules_to_save": ["norm"]}),
        ("gpt2", LanguageModel, {"bias": "all", "use_dora": True}),
        ("t5", LanguageModel, {"task_type": "SEQ_2_SEQ_LM"}),
        ("roberta", SequenceClassifier, {"task_type": "SEQ_CLS", "target_modules": ["value"]}),
        (
            "modernbert",
            TokenClassifier,
            {"task_type": "TOKEN_CLS", "target_modules": ["Wi", "Wqkv"]},
        ),
        ("bert", SpanExtractor, {"task_type": "QUESTION_ANS", "target_modules": ["dense"]}),
    ],
    ids=tiny.name_of,
)
def test_pefts_adapters_give_pefts_outputs(tmp_path, kind, head, settings):
    theirs = peft_adapter(tmp_path, kind, head, **settings)
    tiny.assert_parity(crosshead.load_model(tmp_path / "adapter")[0], theirs, kind)


def test_an_adapter_brings_a_head_that_its_base_lacks(tmp_path):
    tiny.write(tmp_path / "base", "distilbert")
    kind = transformers.AutoModelForSequenceClassification
    settings = peft.LoraConfig(
        task_type="SEQ_CLS", target_modules=["q_lin"], init_lora_weights=False
    )
    theirs = peft.get_peft_model(kind.from_pretrained(tmp_path / "base", num_labels=4), settings)
    theirs.save_pretrained(tmp_path / "adapter")
    tiny.assert_parity(crosshead.load_model(tmp_path / "adapter")[0], theirs.eval(), "distilbert")
    assert len(crosshead.load(tmp_path / "adapter")("a cat").scores) == 4


def test_an_adapter_is_merged_before_it_is_quantised(tmp_path):
    merged = peft_adapter(
        tmp_path, "bert", SequenceClassifier, task_type="SEQ_CLS"
    ).merge_and_unload()
    merged.save_pretrained(tmp_path / "merged")
    tiny.letters().save(str(tmp_path / "merged/tokenizer.json"))
    adapted, whole = (crosshead.load(tmp_path / name) for name in ("adapter", "merged"))
    assert repr(adapted.model) == repr(whole.model)
    assert adapted("a cat").scores == pytest.approx(whole("a cat").scores, abs=2e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden_size": 16}, r"another base.*shape \(\d+, \d+\), and not"),
        ({"num_hidden_layers": 1}, "another base.*has no model.layers.1"),
    ],
)
def test_an_adapter_for_another_base_is_refused(tmp_path, change, message):
    peft_adapter(tmp_path, "llama")
    tiny.write(tmp_path / "base", "llama", **change)
    with pytest.raises(CrossheadError, match=message):
        crosshead.load(tmp_path / "adapter")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"peft_type": "IA3"}, "peft_type to 'IA3'"),
        ({"init_lora_weights": "pissa"}, "init_lora_weights"),
        ({"base_model_name_or_path": None}, "names no base"),
        ({"base_model_name_or_path": "./gone"}, "base cannot be loaded.*no folder"),
        ({"alpha_pattern": {"(a+)+": 1}}, "Name each module"),
    ],
)
def test_what_cannot_be_merged_is_named(tmp_path, change, message):
    peft_adapter(tmp_path, "llama")
    tiny.edit(tmp_path / "adapter/adapter_config.json", **change)
    with pytest.raises(CrossheadError, match=message):
        crosshead.load(tmp_path / "adapter")


@pytest.mark.parametrize("kind", ["llama", "gpt2", "modernbert"])
def test_what_is_saved_is_what_was_trained_and_peft_loads_it(tmp_path, out, monkeypatch, kind):
    tiny.write(tmp_path / "base", kind, spread=0.1)
    trained, real = [], trainer.Trainer.__init__
    monkeypatch.setattr(
        trainer.Trainer,
        "__init__",
        lambda self, *given: trained.append(given[0]) or real(self, *given),
    )
    data = toys.tags(tmp_path / "a.conll", 30)
    crosshead.train(
        "tag", data, out, model=tmp_path / "base", steps=4, precision="float32", **QUICK
    )
    assert not (out / "model.safetensors").exists()
    ours, ids = crosshead.load_model(out)[0], torch.arange(5, 20)
    torch.testing.assert_close(ours(ids, Packed([15])), trained[0].eval()(ids, Packed([15])))
    base = transformers.AutoModelForTokenClassification.from_pretrained(
        tmp_path / "base", num_labels=3
    )
    theirs = peft.PeftModel.from_pretrained(base, out)
    assert all(one.abs().sum() > 0 for name, one in theirs.named_parameters() if "lora_B" in name)
    tiny.assert_parity(ours, theirs.eval(), kind)


def test_an_adapter_needs_its_very_base_and_never_replaces_it(tmp_path, out):
    base, data = tmp_path / "base", toys.sayings(tmp_path / "a.txt", 20)
    tiny.write(base, "llama")
    crosshead.train("generate", data, out, model=base, steps=1, **QUICK)
    with pytest.raises(CrossheadError, match="its own base"):
        crosshead.train("generate", data, base, model=base, steps=1, overwrite=True, **QUICK)
    with pytest.raises(CrossheadError, match="is an adapter already"):
        crosshead.train("generate", data, tmp_path / "more", model=out, steps=1, **QUICK)
    tiny.write(base, "llama")
    with pytest.raises(CrossheadError, match="not those that the adapter was trained on"):
        crosshead.load(out)


def test_a_stopped_run_gives_the_same_adapter(tmp_path, out, interrupt_at):
    tiny.write(tmp_path / "base", "llama")
    data = toys.sayings(tmp_path / "a.txt", 40)
    settings = {"model": tmp_path / "base", "steps": 6, **QUICK}
    crosshead.train("generate", data, tmp_path / "whole", **settings)
    interrupt_at(3)
    with pytest.raises(KeyboardInterrupt):
        crosshead.train("generate", data, out, **settings)
    crosshead.train("generate", data, out, resume=True, threads=1)
    files = (folder / "adapter_model.safetensors" for folder in (out, tmp_path / "whole"))
    assert len({file.read_bytes() for file in files}) == 1


def gradient(folder, engine=None, room=None):
    torch.manual_seed(0)
    checkpoint = Checkpoint(folder)
    model = checkpoint.model(LanguageModel)
    add_adapters(model, checkpoint.family, 4, engine)
    if room:
        limit_activations(model, room)
    ids = torch.randint(5, 99, (60,))
    torch.nn.functional.cross_entropy(model.train()(ids, Packed([40, 20])), ids.roll(1)).backward()
    return torch.cat([one.grad.flatten() for one in model.parameters() if one.requires_grad])


def test_int8_weights_give_nearly_the_same_gradient(tmp_path, instruction_set):
    tiny.write(tmp_path, "llama", spread=0.1)
    rounded = gradient(tmp_path, kernels.engine(instruction_set, 1))
    assert 0 < (rounded - gradient(tmp_path)).norm() < 0.05 * rounded.norm()


def test_recomputing_changes_no_gradient_even_with_dropout(tmp_path):
    tiny.write(tmp_path, "gpt2")
    assert torch.equal(gradient(tmp_path, room=1), gradient(tmp_path))
