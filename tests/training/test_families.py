"""The newer families translate, learn and show their attention as they do in transformers."""

import json

import numpy
import pytest
import torch
import transformers

import crosshead
from crosshead import CrossheadError
from crosshead.nn import LanguageModel

from .. import tiny
from . import toys

TEXT = "The old man sells fruit"
JOBS = {
    "classify": toys.classes,
    "tag": toys.tags,
    "answer": toys.questions,
    "generate": toys.sayings,
    "fill": toys.sayings,
}
SUFFIXES = {"tag": ".conll", "generate": ".txt", "fill": ".txt"}
CODES = {
    "m2m100": {"en": "en", "de": "de", "fr": "fr", "zh": "zh"},
    "nllb": {"en": "eng_Latn", "de": "deu_Latn", "fr": "fra_Latn", "zh": "zho_Hans"},
}


def opened(folder, **settings):
    (architecture,) = json.loads((folder / "config.json").read_text())["architectures"]
    model, report = getattr(transformers, architecture).from_pretrained(
        folder, output_loading_info=True, **settings
    )
    assert not report["missing_keys"]
    return model


def train(task, data, model, out, **settings):
    settings = {"steps": 2, "batch_tokens": 128, "threads": 1, **settings}
    return crosshead.train(task, data, out, model=model, **settings)


@pytest.mark.parametrize(
    ("kind", "task"),
    [
        ("llama", "generate"),
        ("llama", "answer"),
        ("qwen3", "generate"),
        ("qwen3", "tag"),
        ("gemma3", "generate"),
        ("modernbert", "tag"),
        ("modernbert", "fill"),
        ("mpnet", "tag"),
    ],
)
def test_a_few_steps_move_every_weight_and_the_result_opens_in_transformers(
    tmp_path, out, kind, task
):
    base = tmp_path / "base"
    before = tiny.write(base, kind, spread=0.1).base_model.state_dict()
    tiny.edit(base / "tokenizer_config.json", mask_token="<mask>")
    data = JOBS[task](tmp_path / f"data{SUFFIXES.get(task, '.csv')}", count=30)
    train(task, data, base, out)
    theirs = opened(out)
    after = theirs.base_model.state_dict()
    # A bias on the keys adds the same to all of a query's scores, so it has no gradient.
    learnable = [name for name in before if not name.endswith("k.bias")]
    assert [name for name in learnable if torch.equal(before[name], after[name])] == []
    tiny.assert_parity(crosshead.load_model(out)[0], theirs, kind)


@pytest.mark.parametrize("kind", ["gemma3", "modernbert"])
@pytest.mark.parametrize("settings", [{"freeze": True}, {"steps": 2}], ids=["frozen", "in steps"])
def test_a_classifier_predicts_what_it_learned(tmp_path, out, kind, settings):
    tiny.write(tmp_path / "base", kind)
    rows = [(f"{word}{number}{word}", word) for word in ("cat", "red") for number in range(30)]
    data = toys.table(tmp_path / "data.csv", ("text", "label"), rows)
    crosshead.train("classify", data, out, model=tmp_path / "base", threads=1, **settings)
    guesses = crosshead.load(out, precision="float32")(["cat77cat", "red77red"])
    assert [guess.label for guess in guesses] == ["cat", "red"]
    tiny.assert_parity(crosshead.load_model(out)[0], opened(out), kind)


def assert_weights(actual, expected):
    numpy.testing.assert_allclose(actual, torch.cat(expected).detach(), atol=2e-5, rtol=0)


@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3", "gemma3", "modernbert", "mpnet"])
def test_the_views_weights_are_transformers(tmp_path, kind):
    tiny.write(tmp_path, kind)
    theirs, ids = opened(tmp_path, attn_implementation="eager"), tiny.letters().encode(TEXT).ids
    options = {"written": " here."} if kind in tiny.DECODERS else {}
    seen = crosshead.view(tmp_path, TEXT, **options)
    ids += tiny.letters().encode(options.get("written", "")).ids[:-1]
    assert_weights(seen.weights(), theirs(torch.tensor([ids]), output_attentions=True).attentions)
    assert "<html" in seen.html()


def write_translator(folder, style, **settings):
    """A model of many languages. Gives transformers' own model and tokenizer."""
    model = tiny.write(folder, "m2m100", vocab_size=230)
    model.model.shared.weight.data[90:] *= 0.1  # so that it writes text, and not language tokens
    model.save_pretrained(folder)
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    (folder / "tokenizer.json").unlink()
    if style == "nllb":
        pieces = [*special, "▁", *map(chr, range(33, 127)), "ü"]
        tokenizer = transformers.NllbTokenizer(
            {piece: index for index, piece in enumerate(pieces)},
            extra_special_tokens=["zho_Hant", *CODES[style].values()],
            **settings,
        )
    else:
        parts = folder / "parts"
        parts.mkdir()
        tiny.write_marian_tokenizer(parts)
        pieces = dict.fromkeys([*special, *json.loads((parts / "vocab.json").read_text())])
        vocabulary = {piece: index for index, piece in enumerate(list(pieces)[:100])}
        (parts / "vocab.json").write_text(json.dumps(vocabulary))
        files = str(parts / "vocab.json"), str(parts / "source.spm")
        tokenizer = transformers.M2M100Tokenizer(*files, **settings)
    tokenizer.save_pretrained(folder)
    return opened(folder, attn_implementation="eager"), tokenizer


def sentence_pair(tokenizer, style, source, target, text=TEXT, written="the market"):
    tokenizer.src_lang, tokenizer.tgt_lang = CODES[style][source], CODES[style][target]
    return tokenizer(text, text_target=written, return_tensors="pt")


def assert_same_translation(folder, theirs, tokenizer, batch, **options):
    translate, read = crosshead.load(folder, precision="float32"), []
    for stack in (translate.model.body.encoder, translate.model.body.decoder):
        stack.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].tolist()))
    result = translate(TEXT, beams=1, max_new_tokens=8, **options)
    (expected,) = theirs.generate(
        batch["input_ids"], forced_bos_token_id=int(batch["labels"][0, 0]), max_new_tokens=8
    ).tolist()
    assert read[0] == batch["input_ids"][0].tolist()
    assert [token for step in read[1:] for token in step] == expected[:-1]
    assert result.text == tokenizer.decode(expected[2:], skip_special_tokens=True).strip()


@pytest.mark.parametrize("style", CODES)
def test_language_tokens_and_greedy_output_are_transformers(tmp_path, style):
    theirs, tokenizer = write_translator(tmp_path, style)
    for languages, options in (
        (("en", "de"), {"target": "German"}),
        (("fr", "zh"), {"source": "fr", "target": "zh"}),
        (("de", "fr"), {"source": CODES[style]["de"], "target": CODES[style]["fr"]}),
    ):
        batch = sentence_pair(tokenizer, style, *languages)
        assert_same_translation(tmp_path, theirs, tokenizer, batch, **options)
    batch = sentence_pair(tokenizer, style, "en", "de", text=f"so {TEXT}")
    assert_same_translation(tmp_path, theirs, tokenizer, batch, target="de", prefix="so ")


@pytest.mark.parametrize("style", CODES)
@pytest.mark.parametrize("stated_in", ["tokenizer", "generation settings"])
def test_a_checkpoints_own_languages_are_the_default(tmp_path, style, stated_in):
    own = {"tgt_lang": CODES[style]["de"]} if stated_in == "tokenizer" else {}
    theirs, tokenizer = write_translator(tmp_path, style, src_lang=CODES[style]["fr"], **own)
    batch = sentence_pair(tokenizer, style, "fr", "de")
    if not own:
        first = int(batch["labels"][0, 0])
        tiny.edit(tmp_path / "generation_config.json", forced_bos_token_id=first)
    assert_same_translation(tmp_path, theirs, tokenizer, batch)


def test_languages_that_are_missing_or_unknown_are_refused(tmp_path):
    write_translator(tmp_path, "nllb")
    translate = crosshead.load(tmp_path)
    for options, message in (
        ({}, "Say which with target"),
        ({"prefix": "so "}, "Say which with target"),
        ({"target": "ja"}, "does not know Japanese.*deu_Latn"),
        ({"source": "ja", "target": "de"}, "does not know Japanese"),
    ):
        with pytest.raises(CrossheadError, match=message):
            translate(TEXT, **options)
    tiny.edit(tmp_path / "tokenizer_config.json", legacy_behaviour=True)
    with pytest.raises(CrossheadError, match="legacy_behaviour"):
        crosshead.load(tmp_path)


def test_a_translators_view_has_transformers_weights(tmp_path):
    theirs, tokenizer = write_translator(tmp_path, "nllb")
    expected = theirs(**sentence_pair(tokenizer, "nllb", "fr", "de"), output_attentions=True)
    seen = crosshead.view(tmp_path, TEXT, source="fr", target="de", written="the market")
    for kind in ("encoder", "decoder", "cross"):
        assert_weights(seen.weights(kind), expected[f"{kind}_attentions"])


@pytest.mark.parametrize("style", CODES)
def test_a_translator_learns_with_its_language_tokens_and_keeps_its_pair(
    tmp_path, out, monkeypatch, style
):
    _, tokenizer = write_translator(tmp_path / "base", style)
    pairs = [(f"the {word}", f"a {word}") for word in toys.ANIMALS + toys.COLOURS]
    data, read = toys.table(tmp_path / "data.csv", ("source", "target"), pairs), set()
    real = LanguageModel.forward

    def forward(self, source, target, *layouts):
        sides = (
            [tuple(one.tolist()) for one in ids.tensor_split(layout.starts[1:])]
            for ids, layout in zip((source, target), layouts, strict=True)
        )
        read.update(zip(*sides, strict=True))
        return real(self, source, target, *layouts)

    with monkeypatch.context() as patch:
        patch.setattr(LanguageModel, "forward", forward)
        train("translate", data, tmp_path / "base", out, source="fr", target="de", prefix="so ")
    batches = [sentence_pair(tokenizer, style, "fr", "de", f"so {one}", two) for one, two in pairs]
    assert read == {
        (tuple(one["input_ids"][0].tolist()), (2, *one["labels"][0, :-1].tolist()))
        for one in batches
    }
    batch = sentence_pair(tokenizer, style, "fr", "de", f"so {TEXT}")
    assert_same_translation(out, opened(out), tokenizer, batch)
