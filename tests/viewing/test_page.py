"""The page in a real browser, with the network blocked."""

import itertools
import re

import numpy
import pytest
import torch
from playwright.sync_api import expect

import crosshead
from crosshead import nn

from .. import published, tiny
from ..cases import pairings

TOLERANCE = 1e-3  # of the weights that the page works out from rounded queries and keys
PARTS = {"encoder": "encoder.self", "decoder": "decoder.self", "cross": "decoder.cross"}


@pytest.fixture(scope="module")
def t5():
    return crosshead.view(published.T5, "The old man sells fruit.", target="de")


@pytest.fixture
def opened(context, tmp_path):
    asked = []
    context.set_offline(True)
    context.on("request", lambda request: asked.append(request.url))

    def open_page(markup):
        path, page = tmp_path / "page.html", context.new_page()
        path.write_text(markup, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    assert {url.partition(":")[0] for url in asked} == {"file"}


def readout(page):
    text = page.inner_text("#readout")
    query, key = re.findall(r"(?:Query|key) (\d+) ", text)
    value = page.inner_text("#readout strong").replace("−", "-").replace("∞", "inf")
    return int(query), int(key), float(value)


def hover(page, query, key, shape):
    canvas = page.locator("#heatmap canvas")
    box = canvas.bounding_box()
    position = {
        "x": (key + 0.5) * box["width"] / shape[1],
        "y": (query + 0.5) * box["height"] / shape[0],
    }
    canvas.hover(position=position, force=True)
    at_query, at_key, value = readout(page)
    assert (at_query, at_key) == (query, key)
    return value


def worst_error(page, seen):
    errors = []
    for kind in seen.attentions:
        each = "one => one.heads.map(head => [...one.softmax(head)].join())"
        computed = page.evaluate(f"kind => ATTENTIONS[kind].map({each})", kind)
        computed = numpy.array(
            [[head.split(",") for head in layer] for layer in computed], dtype=float
        )
        errors.append(abs(computed.flatten() - seen.weights(kind).flatten()).max())
    return numpy.max(errors)  # the built-in max would pass over a NaN


def test_clicking_through_t5_shows_the_arrays(opened, t5):
    page = opened(t5.html())
    assert worst_error(page, t5) < TOLERANCE
    for kind, part in PARTS.items():
        weights = t5.weights(kind)
        page.click(f'#diagram [data-part="{part}"]')
        expect(page.locator("#overview button")).to_have_count(48)
        page.click('#overview [aria-label="Layer 4, head 5"]')
        for query, key in [(0, 0), (3, 1), (5, 4), (2, 5)]:
            assert hover(page, query, key, weights.shape[2:]) == pytest.approx(
                weights[4, 5, query, key], abs=TOLERANCE
            )
        page.select_option("#layer", "1")
        page.select_option("#head", "mean")
        assert hover(page, 3, 2, weights.shape[2:]) == pytest.approx(
            weights[1, :, 3, 2].mean(), abs=TOLERANCE
        )
        page.click("#show-lines")
        page.locator("#lines text", has_text=t5.queries(kind)[3]).first.hover()
        query, key, value = readout(page)
        assert (key, value) == (
            weights[1, :, query].mean(axis=0).argmax(),
            pytest.approx(weights[1, :, query].mean(axis=0).max(), abs=TOLERANCE),
        )
        page.click("#show-heatmap")
    assert "memory" in page.inner_text("#about")
    assert f"8 × {len(t5.queries())} × {len(t5.keys())}" in page.text_content("#about")

    titles = []
    for part in page.locator("#diagram [data-part]").all():
        part.click()
        titles.append(page.inner_text("#about h2"))
    assert [
        titles.count(one) for one in ("Residual connection", "Norm", "Feed-forward", "Memory")
    ] == [5, 7, 2, 1]


def test_from_scores_through_the_mask_to_weights(opened, t5):
    page, weights = opened(t5.html()), t5.weights("decoder")[2, 3]
    page.click('#sections [data-part="decoder.self"]')
    page.click('#overview [aria-label="Layer 2, head 3"]')
    rows = {}
    for stage in ("1. Scores", "2. Masked", "3. Weights"):
        page.click(f"text={stage}")
        rows[stage] = [hover(page, 2, key, weights.shape) for key in range(5)]
        # A hidden cell is left clear, so that the hatching shows.
        pixels = page.evaluate("""() => { const one = document.querySelector("#heatmap canvas");
            return [...one.getContext("2d").getImageData(0, 0, one.width, one.height).data] }""")
        painted = numpy.reshape(pixels[3::4], weights.shape) > 0
        assert numpy.array_equal(
            painted, numpy.tri(len(weights), k=len(weights) if "1" in stage else 0)
        )
    scores, masked, shown = rows.values()
    assert numpy.isfinite(scores).all()
    assert masked == [*scores[:3], -numpy.inf, -numpy.inf]
    assert shown[3:] == [0, 0]
    assert torch.tensor(masked).softmax(0).tolist() == pytest.approx(weights[2, :5], abs=TOLERANCE)


def test_stepping_through_the_output(opened, t5):
    page = opened(t5.html())
    page.click('#diagram [data-part="head"]')
    page.select_option("#layer", "3")
    page.select_option("#head", "1")
    for step, token in enumerate([*t5.queries()[1:], "</s>"]):
        assert page.inner_text("#candidates .chosen bdi") == token
        shown = map(float, page.locator("#attended small").all_inner_texts())
        assert list(shown) == pytest.approx(t5.weights()[3, 1, step], abs=0.006)
        page.click("#next")


def test_by_keyboard_alone_and_in_the_dark(opened, t5):
    page = opened(t5.html())

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    expect(page.locator("#theme")).to_have_text("Light")
    assert background() != light
    tab_to("#theme")
    page.keyboard.press("Enter")
    assert background() == light

    tab_to('#diagram [data-part="encoder.self"]')
    page.keyboard.press("Enter")
    tab_to("#heatmap")
    for key in (
        "Shift+ArrowUp",
        "Shift+ArrowLeft",
        "Shift+ArrowLeft",
        "ArrowDown",
        "ArrowRight",
        "ArrowRight",
    ):
        page.keyboard.press(key)
    tab_to("#overview button")
    for key in ["ArrowUp"] * 5 + ["ArrowLeft"] * 7 + ["ArrowDown", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    assert readout(page) == (1, 2, pytest.approx(t5.weights("encoder")[1, 1, 1, 2], abs=TOLERANCE))


def test_a_classifier_goes_from_the_pooled_token_to_probabilities(opened):
    classify = crosshead.load(published.SENTIMENT, precision="float32")
    page = opened(crosshead.view(classify, "Not bad, not good.").html())
    page.click('#sections [data-part="head"]')
    assert page.locator(".pooled").all_inner_texts() == ["[CLS]"]
    rows = [row.split() for row in page.locator("#labels tr").all_inner_texts()[1:]]
    expected = classify("Not bad, not good.").scores
    assert [row[0] for row in rows] == list(expected)
    assert [float(row[2][:-1]) / 100 for row in rows] == pytest.approx(
        list(expected.values()), abs=6e-4
    )
    logits = torch.tensor([float(row[1].replace("−", "-")) for row in rows])
    assert logits.softmax(0).tolist() == pytest.approx(list(expected.values()), abs=1e-3)


@pytest.mark.parametrize("model", [published.GPT2, published.SENTIMENT])
def test_the_pages_weights_are_within_the_tolerance(opened, model):
    seen = crosshead.view(model, " ".join(published.SENTENCES[:6]))
    assert worst_error(opened(seen.html()), seen) < TOLERANCE


@pytest.mark.parametrize(
    ("kind", "head"),
    [
        *pairings(["bert", "gpt2"], tiny.ENDINGS),
        *itertools.product(["bart"], tiny.HEADS["Bart"]),
        ("gemma3", nn.LanguageModel),
        ("modernbert", nn.TokenClassifier),
    ],
    ids=tiny.name_of,
)
def test_every_part_of_every_kind_of_model_shows_something(opened, tmp_path, kind, head):
    tiny.write(tmp_path, kind, head)
    page = opened(
        crosshead.view(
            tmp_path,
            "Hi",
            **({"max_new_tokens": 3} if kind == "bart" and head is nn.LanguageModel else {}),
        ).html()
    )
    shown = page.evaluate("""async () => { const shown = [];
        for (const part of document.querySelectorAll("[data-part]")) {
        part.dispatchEvent(new Event("click"));
        await null; // for the picture
        shown.push(document.querySelector("main").innerText) }; return shown }""")
    assert len(set(shown)) >= 5 + (head is not None)
    assert not re.search(r"undefined|NaN|null|false|\[object", " ".join(shown))


@pytest.mark.parametrize("kind", ["gemma3", "modernbert", "llama"])
def test_shared_keys_and_windows_give_the_same_weights(opened, tmp_path, kind):
    tiny.write(tmp_path, kind)
    for heads in (None, [1, 2]):
        seen = crosshead.view(tmp_path, "Longer than a window.", heads=heads)
        assert worst_error(opened(seen.html()), seen) < TOLERANCE


class Uniform(nn.DotProductAttention):
    def forward(self, query, key, value, mask, bias):
        return nn.attention(0 * query, key, value, mask)


class Windowed(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.encoder = nn.Encoder(config)
        self.encoder.layers[1].self_attention.attend.dot_product = Uniform()

    def forward(self, ids):
        return self.encoder(ids, torch.ones(1, 5, 5).tril(1).triu(-1))


def test_someones_own_mask_and_attention(opened):
    seen = crosshead.view(Windowed(nn.Config(9, 8, 2, 2)), [1, 2, 3, 4, 5])
    page = opened(seen.html())
    assert worst_error(page, seen) < TOLERANCE
    page.select_option("#layer", "1")
    expect(page.locator("#stage-0")).to_be_disabled()
    assert [hover(page, 2, key, (5, 5)) for key in range(5)] == [0, 0.3333, 0.3333, 0.3333, 0]


@pytest.mark.parametrize("in_notebook", [False, True])
def test_text_stays_text(opened, in_notebook):
    tokens = ["</script>", "<!--", "<b>$data", "\"'&amp;", "<script>"]
    model = type("</title><b>", (nn.Encoder,), {})(nn.Config(5, 8, 2, 1))
    seen = crosshead.view(model, tokens, vocabulary=tokens)
    page = opened(seen._repr_html_() if in_notebook else seen.html())
    frame = page.frame_locator("iframe") if in_notebook else page
    expect(frame.locator("#texts")).to_have_text(" ".join(tokens))
    expect(frame.locator("h1")).to_have_text("</title><b>")
    assert set(tokens) <= set(frame.locator("#heatmap bdi").all_text_contents())
    expect(frame.locator("b")).to_have_count(0)


def test_12_layers_of_12_heads_on_256_tokens_open_from_under_20_mb(opened):
    config = nn.Config(300, 96, 12, 12, head_width=64, feed_forward_width=8)
    seen = crosshead.view(nn.Encoder(config), list(range(256)))
    markup = seen.html()
    assert len(markup) < 20e6
    page = opened(markup)
    page.click('#overview [aria-label="Layer 11, head 11"]')
    query, key, value = readout(page)
    assert value == pytest.approx(seen.weights()[11, 11, query, key], abs=1e-4)
