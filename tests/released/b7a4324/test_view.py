"""`view` and `heads_off`, and the `view` command."""

from pathlib import Path

import numpy
import pytest
import torch
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import crosshead
from crosshead import nn

from .forms import flags
from .models import CONTEXT, HEADS, LAYERS, QUESTION, SEARCHES, TEXT, TEXTS


def close(actual, expected):
    assert_allclose(actual, expected, atol=1e-4)


def panels(figure):
    assert isinstance(figure, Figure)
    return sum(bool(axes.images) for axes in figure.axes)


def test_an_encoder(tiny, loaded):
    model = tiny["classifier"]
    expected = torch.cat(model.run(TEXT, output_attentions=True).attentions).numpy()
    nothing = "written vocabulary layers heads max_tokens task device threads target beams"
    for seen in (
        crosshead.view(model.folder, TEXT, device="cpu", threads=1),
        crosshead.view(model=str(model.folder), text=TEXT, **dict.fromkeys(nothing.split())),
        crosshead.view(loaded("classifier"), TEXT),
        crosshead.view(crosshead.load(model.folder), TEXT),  # in float32, whatever the task is in
    ):
        assert isinstance(seen, crosshead.View)
        assert (seen.attentions, seen.warnings, seen.written) == (["encoder"], [], "")
        assert seen.queries() == seen.keys("encoder") == ["[CLS]", *TEXT.split(), "[SEP]"]
        close(seen.weights(), expected)

    close(
        crosshead.view(model.folder, TEXT, layers=1, heads=[0, 2]).weights(), expected[1:, [0, 2]]
    )
    cut = crosshead.view(model.folder, TEXT, max_tokens=2)
    assert cut.keys() == ["[CLS]", "the", "cat", "[SEP]"]
    assert cut.warnings
    pair = crosshead.view(model.folder, (QUESTION, CONTEXT))
    close(
        pair.weights(), torch.cat(model.run(QUESTION, CONTEXT, output_attentions=True).attentions)
    )
    for wrong in (
        lambda: seen.weights("cross"),
        lambda: crosshead.view(model.folder, TEXT, layers=9),
    ):
        with pytest.raises(crosshead.CrossheadError):
            wrong()


def test_a_decoder(tiny, loaded):
    seen = crosshead.view(tiny["generator"].folder, TEXT)
    assert seen.attentions == ["decoder"]
    assert seen.written == loaded("generator")(TEXT, temperature=0, max_new_tokens=16).text
    assert not numpy.triu(seen.weights(attention="decoder"), 1).any()
    assert crosshead.view(loaded("generator"), TEXT, written="abc").written == "abc"


def test_a_translation(t5):
    seen = crosshead.view(t5, "The house is small.", source="en", target="de", beams=1)
    assert seen.written == "Das Haus ist klein."
    assert seen.attentions == ["encoder", "decoder", "cross"]
    assert seen.queries("cross")[0] == "<pad>"
    assert seen.weights().shape == (6, 8, len(seen.queries("decoder")), len(seen.keys("encoder")))
    close(seen.weights(), seen.weights("cross"))

    house = seen.alignments()[1]
    assert isinstance(house, crosshead.Alignment)
    assert (house.source, house.target) == ("house", "Haus")
    assert (house.source_index, house.target_index) == (1, 1)
    shares = [seen.alignments(*chosen)[1].weight for chosen in ((), (4,), (4, [0, 1]))]
    assert len(set(shares)) == 3
    assert all(0 < share <= 1 for share in shares)


def test_figures_pages_and_arrays(tiny):
    seen = crosshead.view(tiny["writer"].folder, TEXT, task="summarize", written=TEXTS[1])
    assert seen.written == TEXTS[1]
    assert panels(seen.figure()) == LAYERS
    assert panels(seen.figure("encoder", layers=1, heads=[3])) == 1
    seen.save(Path("figure.png"), "decoder", 0, 0)
    seen.save(path="figure.pdf", attention="decoder", layers=[0], heads=[0])
    assert Path("figure.png").read_bytes().startswith(b"\x89PNG")
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")

    seen.save("page.html")
    assert Path("page.html").read_text(encoding="utf-8") == seen.html()
    assert TEXT in seen.html()
    assert TEXT in seen._repr_html_()  # how a notebook asks

    seen.save("arrays.npz")
    with numpy.load("arrays.npz") as arrays:
        for kind in ("encoder", "decoder", "cross"):
            close(arrays[kind], seen.weights(kind))
            assert arrays[f"{kind}_queries"].tolist() == seen.queries(kind)
            assert arrays[f"{kind}_keys"].tolist() == seen.keys(kind)
            assert arrays[f"{kind}_layers"].tolist() == list(range(LAYERS))
            assert arrays[f"{kind}_heads"].tolist() == list(range(HEADS))


def test_a_model_of_your_own(tiny):
    words, config = ["the", "cat", "sat"], nn.Config(3, 16, 2, 1)
    encoder = nn.Encoder(config).eval()
    (expected,) = nn.trace_attention(encoder, torch.tensor([[2, 0, 1]]))[1].values()
    for vocabulary in (words, {word: index for index, word in enumerate(words)}):
        for given in ("sat the cat", ["sat", "the", "cat"], [2, 0, 1]):
            seen = crosshead.view(encoder, given, vocabulary=vocabulary)
            assert seen.keys() == ["sat", "the", "cat"]
            close(seen.weights(), expected.detach())
    close(crosshead.view(encoder, torch.tensor([2, 0, 1])).weights(), expected.detach())

    body, tokenizer = crosshead.load_body(tiny["embedder"].folder)
    assert crosshead.view(body, TEXT, vocabulary=tokenizer).keys()[1:-1] == TEXT.split()
    model = nn.EncoderDecoder(config)
    assert crosshead.view(model, [0, 1, 2], written=[1, 2]).weights("cross").shape == (1, 2, 2, 3)
    seen = crosshead.view(nn.LanguageModel(model), "the cat", vocabulary=words, max_new_tokens=4)
    assert len(seen.written.split()) == 4


def test_heads_off(tiny):
    classify = crosshead.load(tiny["classifier"].folder)

    def score(*chosen):
        with crosshead.heads_off(classify, encoder=list(chosen)):
            return classify(TEXT).scores["spam"]

    before = classify(TEXT).scores["spam"]
    assert len({before, score((0, 1)), score((1, 0)), score(1)}) == 4
    assert score(1) == score(*((1, head) for head in range(HEADS)))
    assert classify(TEXT).scores["spam"] == before
    with pytest.raises(crosshead.CrossheadError):
        score(9)

    model = nn.EncoderDecoder(nn.Config(9, 16, 2, 1)).eval()
    first, second = torch.tensor([[[1, 2, 3]], [[4, 5, 3]]])
    with crosshead.heads_off(model, cross=[0]):
        close(model(first, first).detach(), model(second, first).detach())
    with crosshead.heads_off(model=model, decoder=[0]):
        close(model(first, first)[0, -1].detach(), model(first, second)[0, -1].detach())
    assert not torch.allclose(model(first, first), model(second, first))


def test_the_command(tiny, command):
    folder = tiny["classifier"].folder
    assert command("view", TEXT, "--model", folder).lines() == []
    assert TEXT in Path("attention.html").read_text(encoding="utf-8")

    given = flags(model=folder, output="pair.npz", layers=1, heads="0,2-3", device="cpu", threads=1)
    command("view", QUESTION, CONTEXT, *given).lines()
    seen = crosshead.view(folder, (QUESTION, CONTEXT), layers=1, heads=[0, 2, 3])
    close(numpy.load("pair.npz")["encoder"], seen.weights())

    Path("text.txt").write_text(TEXT)
    command("view", *flags(model=folder, input="text.txt", max_tokens=2, output="cut.npz")).lines()
    assert numpy.load("cut.npz")["encoder_keys"].tolist() == ["[CLS]", "the", "cat", "[SEP]"]


def test_the_command_with_a_model_that_writes(tiny, loaded, command):
    folder = tiny["writer"].folder
    options = {"source": "fr", "target": "de", "written": TEXTS[1]}
    given = ["view", TEXT, *flags(model=folder, **options)]
    printed = command(*given, "--alignments", "--output", "arrays.npz").lines()
    seen = crosshead.view(folder, TEXT, **options)
    close(numpy.load("arrays.npz")["cross"], seen.weights())
    assert printed == [f"{one.source}\t{one.target}\t{one.weight:.2f}" for one in seen.alignments()]

    figure = flags(output="figure.svg", layers=0, heads=0)
    command(*given, *figure, "--attention", "decoder").lines()
    assert "<svg" in Path("figure.svg").read_text(encoding="utf-8")
    assert command(*given, *figure, "--attention", "no such attention").status != 0

    for options in SEARCHES:
        given = flags(model=folder, task="summarize", output="arrays.npz", threads=1, **options)
        command("view", TEXT, *given).lines()
        seen = crosshead.view(loaded("writer", "summarize"), TEXT, **options)
        assert seen.written == loaded("writer", "summarize")(TEXT, **options).text
        assert numpy.load("arrays.npz")["cross_queries"].tolist() == seen.queries()
