"""What the view sees, against transformers and against the model's own arithmetic."""

import json
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy
import pytest
import torch
import transformers
from PIL import Image

import crosshead
from crosshead import CrossheadError, nn
from crosshead.viewing import page
from crosshead.viewing.tokens import Token, words

from .. import published, tiny

TEXT = "The old man sells fruit at the market."
LETTERS = list("_abcdefghi")
CONFIG = nn.Config(len(LETTERS), 16, 2, 2)


@pytest.fixture(scope="module")
def t5():
    return crosshead.load(published.T5, precision="float32", target="de")


def oracle(name, kind):
    model = kind.from_pretrained(name, attn_implementation="eager")
    return model, transformers.AutoTokenizer.from_pretrained(name)


def assert_weights(actual, expected):
    numpy.testing.assert_allclose(actual, torch.cat(expected).numpy(), atol=2e-5, rtol=0)
    numpy.testing.assert_allclose(actual.sum(axis=-1), 1, atol=1e-5)


@torch.no_grad()
def test_an_encoders_weights_are_transformers():
    model, tokenizer = oracle(published.MINILM, transformers.AutoModel)
    batch = tokenizer(TEXT, "Who sells it?", return_tensors="pt")
    seen = crosshead.view(published.MINILM, (TEXT, "Who sells it?"))
    assert_weights(seen.weights(), model(**batch, output_attentions=True).attentions)
    assert seen.queries() == seen.keys() == batch.tokens()


@torch.no_grad()
def test_a_decoders_weights_and_words_are_transformers():
    model, tokenizer = oracle(published.GPT2, transformers.AutoModelForCausalLM)
    batch = tokenizer(TEXT, return_tensors="pt")
    ids = model.generate(**batch, do_sample=False, max_new_tokens=16)
    seen = crosshead.view(published.GPT2, TEXT)
    assert TEXT + seen.written == tokenizer.decode(ids[0])
    assert_weights(seen.weights(), model(ids[:, :-1], output_attentions=True).attentions)
    assert not numpy.triu(seen.weights(), 1).any()


@torch.no_grad()
def test_an_encoder_decoders_weights_are_transformers(t5):
    model, tokenizer = oracle(published.T5, transformers.AutoModelForSeq2SeqLM)
    seen = crosshead.view(t5, TEXT)
    assert seen.written == t5(TEXT).text
    batch = tokenizer(
        f"translate English to German: {TEXT}", text_target=seen.written, return_tensors="pt"
    )
    expected = model(**batch, output_attentions=True)
    for kind in ("encoder", "decoder", "cross"):
        assert_weights(seen.weights(kind), expected[f"{kind}_attentions"])
    assert not numpy.triu(seen.weights("decoder"), 1).any()
    followed = crosshead.view(t5, TEXT, written=seen.written)
    assert numpy.array_equal(followed.weights(), seen.weights())


def test_alignments_pair_words_with_their_translations(t5):
    pairs = {one.target: one.source for one in crosshead.view(t5, TEXT).alignments()}
    expected = {"alte": "old", "Mann": "man", "verkauft": "sells", "Markt": "market"}
    assert expected.items() <= pairs.items()


@pytest.mark.parametrize(
    ("kind", "head"),
    [*tiny.each_kind_with_one_head(), ("bert", None), ("gpt2", None)],
    ids=tiny.name_of,
)
def test_every_family_under_every_head_has_a_page(tmp_path, kind, head):
    tiny.write(tmp_path, kind, head)
    writes = head is nn.LanguageModel and (kind in tiny.END or kind in tiny.DECODERS)
    seen = crosshead.view(tmp_path, "Good day.", **({"max_new_tokens": 4} if writes else {}))
    one_stack = ["decoder" if kind in tiny.DECODERS else "encoder"]
    assert seen.attentions == (["encoder", "decoder", "cross"] if kind in tiny.END else one_stack)
    for attention in seen.attentions:
        assert seen.weights(attention).shape[2:] == (
            len(seen.queries(attention)),
            len(seen.keys(attention)),
        )
        assert seen.keys(attention)[:2] != ["0", "1"]
    assert ('"prediction": null' in seen.html()) == (head is None)


def test_an_int8_task_is_watched_in_float32_with_the_same_heads_off(tiny_classifier):
    rounded, exact = (crosshead.load(tiny_classifier, precision=one) for one in ("auto", "float32"))
    with (
        crosshead.heads_off(rounded, encoder=[(0, 1)]),
        crosshead.heads_off(exact, encoder=[(0, 1)]),
    ):
        page = crosshead.view(rounded, "text").html()
        assert page == crosshead.view(exact, "text").html()
    assert page != crosshead.view(rounded, "text").html()
    rounded.model.register_forward_hook(lambda *_: None)
    assert bool(crosshead.view(rounded, "text").warnings) == (rounded.precision == "int8")


class Homemade(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(len(LETTERS), 16)
        self.blocks = torch.nn.ModuleList(nn.MultiHeadAttention(CONFIG) for _ in range(3))

    def forward(self, src, tgt):
        memory, x = self.table(src), self.table(tgt)
        memory = self.blocks[0](memory, memory, memory)
        x = self.blocks[1](x, x, x, mask=nn.causal_mask(tgt.shape[1]))
        return self.blocks[2](x, memory, memory)


def test_a_students_models():
    model = nn.LanguageModel(nn.EncoderDecoder(CONFIG)).train()
    seen = crosshead.view(model, "abc", vocabulary=LETTERS)
    assert seen.keys("cross") == ["a", "b", "c"]
    assert model.training
    src, tgt = torch.tensor([[1, 2, 3]]), torch.tensor([[LETTERS.index(x) for x in seen.queries()]])
    logits, weights = nn.trace_attention(model.eval(), src, tgt)
    assert seen.written.split() == [LETTERS[one] for one in logits[0].argmax(-1)]
    assert numpy.allclose(
        seen.weights()[1], weights["body.decoder.layers.1.cross_attention"][0].detach()
    )
    for same in (src, [1, 2, 3], ["a", "b", "c"], "a b c"):
        assert crosshead.view(model, same, vocabulary=LETTERS).keys("cross") == ["a", "b", "c"]
        assert numpy.array_equal(
            crosshead.view(model, same, vocabulary=LETTERS).weights(), seen.weights()
        )

    seen = crosshead.view(Homemade(), "abcd", written="_e", vocabulary=LETTERS)
    shapes = {kind: seen.weights(kind).shape for kind in seen.attentions}
    assert shapes == {"encoder": (1, 2, 4, 4), "decoder": (1, 2, 2, 2), "cross": (1, 2, 2, 4)}
    assert crosshead.view(nn.Encoder(CONFIG), [4, 7]).keys() == ["4", "7"]


def test_a_head_that_is_off_is_one_whose_output_columns_are_zero(tiny_classifier):
    classify = crosshead.load(tiny_classifier, precision="float32")
    before = classify("text")
    with crosshead.heads_off(classify, encoder=[(1, 2), 0]):
        during = classify("text")
    assert classify("text") == before != during
    first, second = (
        layer.self_attention.output.weight.data for layer in classify.model.body.layers
    )
    first[:], second[:, 16:] = 0, 0
    assert classify("text").scores == pytest.approx(during.scores)


def test_without_cross_attention_the_source_makes_no_difference(translate):
    with crosshead.heads_off(translate, cross=range(6)):
        blind = translate(published.SENTENCES[:2], target="de", max_new_tokens=8)
    assert blind[0].text == blind[1].text != translate(published.SENTENCES[0], target="de").text


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"encoder": [(2, 0)]}, "2 layers"),
        ({"encoder": [(0, -1)]}, "2 heads"),
        ({"cross": [0]}, "no cross attention"),
        ({"encoder": (0, 1)}, "a list"),
    ],
)
def test_heads_that_are_not_there_are_named(wrong, named):
    with (
        pytest.raises(CrossheadError, match=named),
        crosshead.heads_off(nn.Encoder(CONFIG), **wrong),
    ):
        pass


def test_layers_heads_and_tokens_can_be_chosen(tiny_classifier):
    whole = crosshead.view(tiny_classifier, "some")
    part = crosshead.view(tiny_classifier, "some more", layers=1, heads=[0, 2], max_tokens=4)
    assert numpy.array_equal(part.weights(), whole.weights()[1:, ::2])
    assert "first 4 tokens" in part.warnings[0]
    assert len(crosshead.view(tiny_classifier, "x" * 99, max_tokens=512).keys()) == 66
    assert (
        "first 2 tokens" in crosshead.view(nn.Encoder(CONFIG), [1, 2, 3], max_tokens=2).warnings[0]
    )


def test_an_argument_that_would_do_nothing_is_refused(t5, tmp_path):
    encoder = nn.Encoder(CONFIG)
    for call, named in [
        (lambda: crosshead.view(encoder, [1, 2], written=[0, 1]), "writes nothing"),
        (lambda: crosshead.view(encoder.layers[0], [1, 2]), "takes vectors"),
        (lambda: crosshead.view(t5, TEXT, task="summarize"), "loaded already"),
        (lambda: crosshead.view(encoder, [1]).save(tmp_path / "a.npz", layers=0), "whole view"),
    ]:
        with pytest.raises(CrossheadError, match=named):
            call()


def test_words_and_parts_of_characters_in_other_scripts():
    tokens = [Token(0, text) for text in (" कि", "ताब", " 我", "们", ",", " it", "s")]
    assert [word.text for word in words(tokens)] == ["किताब", "我", "们", ",", "its"]
    names = crosshead.view(published.GPT2, "😀", written="!").keys()
    assert "".join(names) == r"\xf0\x9f\x98\x80"


@pytest.mark.parametrize(
    ("text", "options", "named"),
    [
        ("x" * 67, {}, "67 tokens.*at most 66.*max_tokens=.*layers="),
        (" ", {}, "empty"),
        (["a", "b"], {}, "must be a string"),
        ("a", {"layers": [0, 2]}, "no layer 2, only 0, 1"),
        ("a", {"heads": 9}, "no head 9, only 0, 1, 2"),
        ("a", {"layers": 9}, "no layer 9, only 0, 1"),
        ("a", {"heads": "0"}, "heads is a number"),
        ("a", {"beams": 2}, "no option beams"),
        ("a", {"written": "b"}, "written"),
    ],
)
def test_bad_input_is_named(tiny_classifier, text, options, named):
    with pytest.raises(CrossheadError, match=named):
        crosshead.view(tiny_classifier, text, **options)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ([1, 99], "ids go from 0 to 9"),
        ("xyz", "'x' has no id"),
        ([], "no tokens"),
        ([[1], [2]], "one input"),
    ],
)
def test_bad_tokens_for_a_module_are_named(text, named):
    with pytest.raises(CrossheadError, match=named):
        crosshead.view(nn.Encoder(CONFIG), text, vocabulary=LETTERS)


def test_a_page_that_is_too_large_is_refused_and_spares_the_old_file(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_BYTES", 100)
    (tmp_path / "page.html").write_text("old")
    with pytest.raises(CrossheadError, match=r"layers= or heads="):
        crosshead.view(nn.Encoder(CONFIG), [1, 2, 3]).save(tmp_path / "page.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_figure_shows_the_weights_and_keeps_tokens_as_text(tmp_path):
    vocabulary = ["$\\frac$", "</svg>", *LETTERS[2:]]
    seen = crosshead.view(
        nn.Decoder(CONFIG, cross_attention=False), [0, 1, 2], vocabulary=vocabulary
    )
    axes = seen.figure(layers=1, heads=0).axes[0]
    shown = axes.images[0].get_array()
    assert numpy.array_equal(shown.filled(0), seen.weights()[1, 0])
    assert numpy.array_equal(shown.mask, ~numpy.tri(3, dtype=bool))
    assert [label.get_text() for label in axes.get_yticklabels()] == vocabulary[:3]
    seen.save(tmp_path / "figure.SVG")
    assert ElementTree.parse(tmp_path / "figure.SVG").getroot().tag.endswith("svg")


def test_the_command_writes_each_format(command, tmp_path):
    tiny.write(tmp_path / "model", "t5")
    default = ("view", "Good day", "--model", "model", "--written", "Guten Tag")
    assert command(*default)[0] == 0
    assert "Guten Tag" in Path("attention.html").read_text()
    assert (
        command(*default, "--output", "x.png", "--attention", "encoder", "--heads", "0-1")[0] == 0
    )
    assert Image.open("x.png").format == "PNG"
    status, output, _ = command(*default, "--output", "x.npz", "--layers", "0,2", "--alignments")
    assert [line.split("\t")[1] for line in output.splitlines()] == ["Guten", "Tag"]
    assert (status, numpy.load("x.npz")["cross"].shape) == (0, (2, 3, 10, 9))
    assert numpy.load("x.npz")["cross_layers"].tolist() == [0, 2]
    for wrong, named in [
        (("--output", "x.jpg"), "must end in"),
        (("--layers", "1..2"), "0,5-7"),
        (("--output", "no/x.html"), "cannot be written"),
    ]:
        status, _, errors = command(*default, *wrong)
        assert status == 1
        assert named in errors


@pytest.mark.large
def test_the_notebook_runs(tmp_path, monkeypatch):
    notebook = json.loads((Path(__file__).parents[2] / "examples/copy-task.ipynb").read_text())
    code = "\n".join(
        "".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"
    )
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    assert names["accuracy"] > 0.9
    assert names["seen"]._repr_html_().startswith("<iframe")
