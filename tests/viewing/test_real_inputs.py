"""The page as a new user meets it: in two browsers, wide and narrow, by mouse, finger and key."""

import re
from functools import cache

import pytest
from selenium.webdriver import Keys

import crosshead

from .. import published, tiny
from ..cases import large
from .browsers import HEIGHT, Window, started

PARAGRAPH = (
    " ".join(published.SENTENCES[:7] * 3) + " Nobody but Ada Lovelace read the very last page."
)
LETTER = "The house is small. Write to ada@example.org or visit https://example.com/help. Thanks!"
SCREENS = [
    ("chromium", 390, "touch"),
    large(("chromium", 1280, "mouse")),
    large(("chromium", 1280, "touch")),
    large(("firefox", 390, "touch")),
    ("firefox", 1280, "mouse"),
    large(("firefox", 1280, "touch")),
]
CURRENT_ROW, CURRENT_COLUMN = "#heatmap .rows .current", "#heatmap .columns .current"


@pytest.fixture(scope="module")
def views(tmp_path_factory, translate):
    """By name, a view and the file of its page."""
    folder = tmp_path_factory.mktemp("pages")
    few = {"layers": [0, 5], "heads": [0, 1]}

    def chat():
        tiny.write_chat_model(folder / "chat", "gemma3", max_position_embeddings=256)
        turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
        return crosshead.view(folder / "chat", turns, written="Hi there")

    makers = {
        "answer": lambda: crosshead.view(published.SQUAD, ("Who read it?", PARAGRAPH), **few),
        "summary": lambda: crosshead.view(
            published.T5, PARAGRAPH, task="summarize", written=PARAGRAPH[:300], **few
        ),
        "letter": lambda: crosshead.view(translate, LETTER, target="de"),
        "tags": lambda: crosshead.view(published.NER, "Then we met Ada Lovelace in London.", **few),
        "label": lambda: crosshead.view(published.SENTIMENT, "The acting is wonderful.", **few),
        "chat": chat,
    }

    @cache
    def made(name):
        (seen := makers[name]()).save(path := folder / f"{name}.html")
        return seen, path

    return made


@pytest.fixture(scope="module", params=SCREENS, ids=lambda one: "-".join(map(str, one)))
def screen(request):
    """A driver, a width and a pointer."""
    browser, width, pointer = request.param
    with started(browser) as driver:
        yield driver, width, pointer


@pytest.fixture
def window(screen):
    yield (opened := Window(*screen))
    opened.check()


@pytest.fixture
def show(window, views):
    def open_page(name, part=None):
        seen, path = views(name)
        window.open(path)
        if part:
            window.press(f'#sections [data-part="{part}"]')
        return seen

    return open_page


def selected(window):
    return tuple(map(int, re.findall(r"(?:Query|key) (\d+) ", window.text("#readout"))))


def picture_is_in_sight(window):
    return 0 < window.box("#heatmap")["top"] < HEIGHT - 150 and window.in_sight("#readout")


def test_an_answer_is_marked_in_its_context(window, show):
    show("answer")
    assert window.text("#texts strong") == window.text("#texts mark") == "Ada Lovelace"
    assert window.in_sight("#texts mark")
    assert window.texts("#answer .entity") == ["Ada", "Love", "·lace"]


def test_150_words_keep_their_labels_and_can_be_zoomed(window, show):
    seen = show("summary", "decoder.cross")
    assert len(PARAGRAPH.split()) >= 150
    assert PARAGRAPH in window.text("#texts")
    rows, columns = seen.weights().shape[2:]
    assert window.box("#heatmap canvas")["width"] >= 14 * columns

    window.run("document.getElementById('figure').scrollIntoView()")
    window.keys(*[Keys.DOWN, Keys.RIGHT] * 30, *[Keys.RIGHT] * 40, on="#heatmap")
    assert window.run("return heatmap.scrollLeft > 100 && heatmap.scrollTop > 100")
    assert all(map(window.in_sight, (CURRENT_ROW, CURRENT_COLUMN, "#readout")))

    before = window.box("#heatmap canvas")["width"]
    window.press("#zoom-in")
    assert window.box("#heatmap canvas")["width"] > before
    window.press("#zoom-fit")
    assert window.box("#heatmap canvas")["width"] < window.box("#heatmap")["width"]
    assert "Lovelace" not in window.texts("#heatmap .columns div")
    window.press("#words")
    assert "Lovelace" in window.texts("#heatmap .columns div")
    assert len(window.texts("#heatmap .rows div")) < rows


def test_an_address_is_shown_as_it_was_written(window, show):
    seen = show("letter")
    window.press("#sentences button:nth-child(2)")
    for part in ("decoder.cross", "head", "why"):
        window.press(f'#sections [data-part="{part}"]')
        assert "ada@example.org" in window.text("#shown")
        assert not re.search("X[AB]X", window.text("header") + window.text("main"))
    assert ":" not in [one.source for one in seen.alignments()]


def test_a_selection_is_held(window, show):
    seen = show("label")
    window.choose(layer=0, head=1)
    window.run("document.getElementById('figure').scrollIntoView()")
    box = window.box("#heatmap canvas")
    cell = box["width"] / len(seen.keys())
    window.at(box["x"] + 4.5 * cell, box["y"] + 2.5 * cell)
    if window.pointer == "mouse":
        window.at(box["x"] + 1.5 * cell, box["y"] + 5.5 * cell, press=False)
    assert selected(window) == (2, 4)
    weight = float(window.text("#readout strong"))
    assert weight == pytest.approx(seen.weights()[0, 1, 2, 4], abs=1e-3)
    window.choose(head=0)
    assert selected(window) == (2, 4)

    window.press("#heatmap .rows div:nth-child(4)")
    assert selected(window) == (3, seen.weights()[0, 0, 3].argmax())
    window.press("#heatmap .columns div:nth-child(2)")
    assert selected(window) == (3, 1)
    window.keys(Keys.DOWN, on="#heatmap")
    assert (selected(window), window.in_sight("#release")) == ((4, 1), True)
    window.keys(Keys.ESCAPE)
    assert not window.find("#release").is_displayed()


def test_a_row_says_what_it_reads_and_what_it_predicts(window, show):
    show("letter")
    rows = ["<pad> → Das", "Das → Haus", "Haus → ist", "ist → klein", "klein → .", ". → </s>"]
    assert window.texts("#heatmap .rows div") == rows
    window.press("#heatmap .rows div:nth-child(3)")
    assert "reads “Haus” and predicts “ist”; key" in window.text("#readout")


def test_the_page_aligns_as_the_command_does(window, show):
    found = show("letter").alignments()[:5]
    assert ("is", "ist") in [(one.source, one.target) for one in found]
    assert "later half of the layers" in window.text("#method")
    window.press("#words")
    window.press("#heatmap .rows div:nth-child(3)")
    window.press("#heatmap .columns div:nth-child(6)")  # the first word after the instruction
    weights = []
    for _ in found:
        weights.append(float(window.text("#readout strong")))
        window.keys(Keys.RIGHT, on="#heatmap")
    assert weights.index(max(weights)) == found[2].source_index
    assert max(weights) / sum(weights) == pytest.approx(found[2].weight, abs=2e-3)
    window.press('#sections [data-part="why"]')
    assert "later half of the layers" in window.text("#method")
    expected = [(x.target, x.source, f"{x.weight:.2f}", f"{x.grounding:.2f}") for x in found]
    assert window.texts("#alignments td") == [cell for row in expected for cell in row]


def test_three_sentences_are_those_of_translate(window, show, translate):
    show("letter")
    assert window.text("#texts strong") == translate(LETTER, target="de").text
    assert len(window.texts("#sentences button")) == 3
    window.press("#sentences button:nth-child(3)")
    assert "Thanks" in window.texts("#heatmap .columns div")
    assert "house" not in window.texts("#heatmap .columns div")
    assert picture_is_in_sight(window)


def test_what_is_chosen_comes_into_view_with_its_own_legend(window, show):
    show("letter")
    window.press('#diagram [data-part="decoder.self"]')
    assert picture_is_in_sight(window)
    assert "hidden by the mask" in window.text(".legend")
    window.keys(Keys.ENTER, on='#diagram [data-part="encoder.self"]')
    assert picture_is_in_sight(window)
    assert "hidden by the mask" not in window.text(".legend")
    window.keys(Keys.RIGHT, Keys.ENTER, on='#overview [aria-label="Layer 5, head 6"]')
    assert picture_is_in_sight(window)
    assert "weight in layer 5, head 7" in window.text(".legend")
    window.press("#stage-0")
    assert "score in layer 5, head 7" in window.text(".legend")


def test_the_theme_changes_nothing_but_colours(window, show):
    show("letter")
    window.press("#sentences button:nth-child(2)")
    window.choose(layer=1, head=2)
    window.press("#heatmap .rows div:nth-child(2)")
    for part in ("decoder.cross", "head"):
        window.press(f'#sections [data-part="{part}"]')
        if part == "head":
            window.press("#next")
        before = window.text("main"), window.text("#theme")
        window.press("#theme")
        assert (window.text("main"), window.text("#theme") != before[1]) == (before[0], True)


def test_a_tagger_opens_on_an_entity(window, show):
    show("tags")
    assert window.texts("#texts mark") == ["Ada Lovelace", "London"]
    assert window.text('#steps [aria-pressed="true"]') == "AdaB-PER"
    assert window.texts("#steps .entity bdi") == ["Ada", "Love", "London"]
    marked, plain = (window.find(f"#steps :nth-child({at})") for at in (6, 2))
    assert len({one.value_of_css_property("background-color") for one in (marked, plain)}) == 2


def test_a_disabled_stage_and_a_word_piece_are_explained(window, show):
    show("tags", "encoder.self")
    assert window.text("#why-disabled") == ""
    assert "·lace" in window.texts("#heatmap .columns div")
    assert "marks a piece of the word before it" in window.text("#shown")
    window.choose(head="mean")
    assert not window.find("#stage-0").is_enabled()
    assert "A mean has no scores" in window.text("#why-disabled")


def test_a_chat_model_of_today(window, show):
    seen = show("chat")
    assert window.texts("#texts .line") == [
        "systemBe brief.",
        "userHello",
        "assistantHi there (given, not the model's own)",
    ]
    assert "".join(window.texts('#heatmap .columns [data-role="user"]')) == "H·e·l·l·o"
    window.choose(layer=1, head=0)
    window.press("#sink")
    assert len(window.texts("#heatmap .columns div")) == len(seen.keys()) - 1
    query, key = selected(window)
    row = seen.weights()[1, 0, query]
    assert float(window.text("#readout strong")) == pytest.approx(
        row[key] / row[1:].sum(), abs=2e-3
    )

    assert {"Rotate Q and K", "Window of 5", "Gate"} <= set(window.texts("#diagram text"))
    window.press('#diagram [data-part="decoder.self.groups"]')
    assert window.texts("#groups .shared") == ["key and value head 0"]
    window.press('#diagram [data-part="decoder.self.window"]')
    assert window.texts("#windows small") == ["window 5", "sees all"]


def test_why_a_label(window, show):
    show("label", "why")
    assert window.text('#attributions [aria-pressed="true"]') == "wonderful"
    assert len(window.texts("#lens td")) == 6


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("letter", ["decoder.cross", "head", "why"]),
        ("tags", ["head"]),
        ("label", ["head", "why"]),
        ("chat", ["decoder.self"]),
        ("answer", ["head"]),
    ],
)
def test_axe_finds_no_serious_fault(window, show, name, parts):
    show(name)
    if window.width == 390:  # so that each theme is checked
        window.press("#theme")
    for part in parts:
        window.press(f'#sections [data-part="{part}"]')
        assert window.serious_faults() == []
