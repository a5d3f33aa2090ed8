import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file

import crosshead
from crosshead import CrossheadError
from crosshead.nn import (
    Config,
    Decoder,
    Encoder,
    EncoderDecoder,
    LanguageModel,
    SequenceClassifier,
    SpanExtractor,
    TokenClassifier,
)

from .. import tiny
from ..cases import pairings

CONFIG = Config(vocab_size=100, width=8, heads=2, layers=1, max_positions=16)
NEW_HEADS = {
    "classifier": lambda body: SequenceClassifier(body, ["spam", "ham"]),
    "mean": lambda body: SequenceClassifier(body, 2, pooling="mean", pooler="tanh"),
    "tagger": lambda body: TokenClassifier(body, 4),
    "spans": SpanExtractor,
    "tied": LanguageModel,
    "untied": lambda body: LanguageModel(body, tied=False, bias=True),
}


def assert_same(first, second):
    assert type(first) is type(second)
    assert getattr(first, "labels", None) == getattr(second, "labels", None)
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0)
    assert len(list(first.parameters())) == len(list(second.parameters()))  # the same ties
    ids = torch.randint(5, 99, (2, 6))
    two = isinstance(first, LanguageModel) and isinstance(first.body, EncoderDecoder)
    inputs = (ids, ids) if two else (ids,)
    torch.testing.assert_close(first.eval()(*inputs), second(*inputs))


def open_in_transformers(folder):
    (architecture,) = json.loads((folder / "config.json").read_text())["architectures"]
    return getattr(transformers, architecture).from_pretrained(folder, output_loading_info=True)


@pytest.mark.parametrize(("kind", "head"), tiny.EVERY_HEAD, ids=tiny.name_of)
def test_a_published_head_returns_to_its_own_class(tmp_path, kind, head):
    original = tiny.write(tmp_path / "original", kind, head)
    ours, tokenizer = crosshead.load_model(tmp_path / "original")
    crosshead.save(ours, tokenizer, tmp_path / "saved")
    assert_same(ours, crosshead.load_model(tmp_path / "saved")[0])
    theirs, report = open_in_transformers(tmp_path / "saved")
    assert type(theirs) is type(original)
    assert not any(report.values())
    tiny.assert_parity(ours, theirs, kind)


@pytest.mark.parametrize(
    ("kind", "head"),
    [*product(["bert", "t5"], NEW_HEADS), *pairings(["marian", "flan", "gpt2"], NEW_HEADS)],
)
def test_a_new_head_never_names_a_class_that_would_give_other_logits(tmp_path, kind, head):
    tiny.write(tmp_path / "original", kind)
    body, tokenizer = crosshead.load_body(tmp_path / "original")
    ours = NEW_HEADS[head](body)
    crosshead.save(ours, tokenizer, tmp_path / "saved")
    assert_same(ours, crosshead.load_model(tmp_path / "saved")[0])
    theirs, _ = open_in_transformers(tmp_path / "saved")
    if (tmp_path / "saved/head.safetensors").exists():
        assert theirs.base_model is theirs
    else:
        tiny.assert_parity(ours, theirs, kind)


@pytest.mark.parametrize("head", NEW_HEADS)
@pytest.mark.parametrize(
    "build",
    [Encoder, Decoder, lambda config: Decoder(config, cross_attention=False), EncoderDecoder],
)
def test_a_body_of_no_family_round_trips(tmp_path, build, head):
    ours = NEW_HEADS[head](build(CONFIG))
    crosshead.save(ours, tiny.letters(), tmp_path / "first")
    crosshead.save(*crosshead.load_model(tmp_path / "first"), tmp_path / "second")
    assert_same(ours, crosshead.load_model(tmp_path / "second")[0])


class Mine(torch.nn.Module):
    def __init__(self, body):
        super().__init__()
        self.backbone = body
        self.norm = torch.nn.BatchNorm1d(8)
        self.temperature = torch.nn.Parameter(torch.rand(()))


def test_a_users_own_head_keeps_every_weight(tmp_path):
    mine = tiny.randomise(Mine(Encoder(CONFIG)))
    crosshead.save(mine, tiny.letters(), tmp_path)
    again = Mine(crosshead.load_body(tmp_path)[0])
    again.load_state_dict(load_file(tmp_path / "head.safetensors"), strict=False)
    torch.testing.assert_close(again.state_dict(), mine.state_dict(), atol=0, rtol=0)
    with pytest.raises(CrossheadError, match="module of your own"):
        crosshead.load(tmp_path, task="classify")


def test_a_weight_added_to_one_of_our_heads_is_kept(tmp_path):
    model = SequenceClassifier(Encoder(CONFIG), 2)
    model.extra = torch.nn.Parameter(torch.rand(3))
    crosshead.save(model, tiny.letters(), tmp_path)
    assert torch.equal(load_file(tmp_path / "head.safetensors")["extra"], model.extra)


def test_a_body_that_could_not_be_rebuilt_is_refused(tmp_path):
    body = Encoder(CONFIG)
    body.layers[0].adapter = torch.nn.Linear(8, 8)
    with pytest.raises(CrossheadError, match=r"layers\.0\.adapter"):
        crosshead.save(body, tiny.letters(), tmp_path / "saved")
    assert not (tmp_path / "saved").exists()


def test_overwriting_is_asked_for_and_spares_other_files(tmp_path, monkeypatch):
    first, second = SequenceClassifier(Encoder(CONFIG), 2), Encoder(CONFIG)
    crosshead.save(first, tiny.letters(), tmp_path)
    (tmp_path / "model_best.safetensors").write_text("mine")
    with pytest.raises(CrossheadError, match="overwrite=True"):
        crosshead.save(second, tiny.letters(), tmp_path)

    def full_disk(*arguments, **named):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("crosshead.checkpoints.saving.save_file", full_disk)
        with pytest.raises(CrossheadError, match="No space"):
            crosshead.save(second, tiny.letters(), tmp_path, overwrite=True)
    assert_same(first, crosshead.load_model(tmp_path)[0])

    crosshead.save(second, tiny.letters(), tmp_path, overwrite=True)
    assert_same(second, crosshead.load_body(tmp_path)[0])
    assert (tmp_path / "model_best.safetensors").read_text() == "mine"
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1
    assert not [*tmp_path.glob("head.*"), *tmp_path.glob(".*")]


def test_what_a_classifier_predicts_is_saved_with_its_head_and_not_its_body(tmp_path):
    settings = {"num_labels": 2, "problem_type": "multi_label_classification"}
    tiny.write(tmp_path / "original", "bert", SequenceClassifier, **settings)
    model, tokenizer = crosshead.load_model(tmp_path / "original")
    crosshead.save(model, tokenizer, tmp_path / "same")
    crosshead.save(SequenceClassifier(model.body, 2), tokenizer, tmp_path / "new")
    assert crosshead.load(tmp_path / "same")("Text") == crosshead.load(tmp_path / "original")(
        "Text"
    )
    assert crosshead.load(tmp_path / "new")("Text").labels is None


def test_changes_that_are_not_tensors_are_saved_or_refused(tmp_path):
    model = SequenceClassifier(Encoder(CONFIG), 2)
    model.pooling, model.output = "mean", torch.nn.Linear(8, 2, bias=False)
    crosshead.save(model, tiny.letters(), tmp_path / "head")
    assert_same(model, crosshead.load_model(tmp_path / "head")[0])
    model.body.layers[0].self_residual.pre_norm = False
    with pytest.raises(CrossheadError, match="self_residual"):
        crosshead.save(model, tiny.letters(), tmp_path / "body")


@pytest.mark.parametrize("kind", ["flan", "marian"])
def test_a_saved_body_does_not_pass_for_a_language_model(tmp_path, kind):
    tiny.write(tmp_path / "original", kind)
    crosshead.save(*crosshead.load_body(tmp_path / "original"), tmp_path / "body")
    with pytest.raises(CrossheadError, match="no vocabulary head"):
        crosshead.load(tmp_path / "body", task="translate")


def test_a_head_that_transformers_saves_over_ours_is_the_one_that_loads(tmp_path):
    tiny.write(tmp_path / "original", "bert")
    body, tokenizer = crosshead.load_body(tmp_path / "original")
    crosshead.save(SequenceClassifier(body, 3), tokenizer, tmp_path / "both")
    theirs = tiny.write(tmp_path / "both", "bert", SequenceClassifier)
    tiny.assert_parity(crosshead.load_model(tmp_path / "both")[0], theirs, "bert")


def test_a_model_from_scratch_keeps_its_end_token(tmp_path):
    model = LanguageModel(EncoderDecoder(replace(CONFIG, end_token=9)), bias=True)
    model.output.bias.data[9] = 100
    crosshead.save(model, tiny.letters(), tmp_path)
    assert crosshead.load(tmp_path, task="translate")("Text").finish_reason == "stop"


def test_a_later_format_is_refused(tmp_path):
    crosshead.save(Encoder(CONFIG), tiny.letters(), tmp_path)
    tiny.edit(tmp_path / "crosshead.json", format_version=99)
    with pytest.raises(CrossheadError, match="Upgrade"):
        crosshead.load_body(tmp_path)


@pytest.mark.parametrize("name", ["native", "bert-with-own-head"])
def test_models_saved_in_format_1_still_give_their_logits(name):
    """Users hold folders like these. Never write them again: add new ones for a new format."""
    folder = Path(__file__).parent / "format_1" / name
    recorded = json.loads((folder / "recorded.json").read_text())
    model, _ = crosshead.load_model(folder)
    logits = model(*map(torch.tensor, recorded["inputs"]))
    torch.testing.assert_close(logits, torch.tensor(recorded["logits"]), atol=1e-5, rtol=1e-5)
