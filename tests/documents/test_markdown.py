import re

import pytest
from hypothesis import given, settings
from markdown_it import MarkdownIt

from .fakes import made_of, same

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.mark.parametrize(
    "source",
    [
        "---\ntitle: My page\n\nlist:\n  - one item\n---\n",
        '+++\ntitle = "My page"\n+++\n',
        "```python\nprint('some words')\n```\n\n    indented code\n",
        '[label]: https://example.com "A title"\n',
        "<!-- a comment -->\n<script>\nlet some = words\n</script>\n",
        "$$\nx = some + words\n$$\n",
        "<https://example.com/some_page>\n",
    ],
)
def test_what_is_not_prose_stays(translated, source):
    assert translated("a.md", f"{source}\nWords.\n") == f"{source}\nWORDS.\n"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("## A *title* ##\n\nTitle\n=====", "## A *TITLE* ##\n\nTITLE\n====="),
        ("> 1. One\n>    line  \n>    Two\n> 2. `a`", "> 1. ONE LINE  \n>    TWO\n> 2. `a`"),
        ("- [x] done\n- [ ] to do", "- [x] DONE\n- [ ] TO DO"),
        ("| a | a \\| `b` |\n|:--|--:|\n| a | 1 |", "| A | A \\| `b` |\n|:--|--:|\n| A | 1 |"),
        ('See [it](a_(b).md "tip") ![me](a.png)', 'SEE [IT](a_(b).md "tip") ![ME](a.png)'),
        ("[one], [it][one]\n\n[one]: a", "[ONE][one], [IT][one]\n\n[one]: a"),
        ("> [!NOTE]\n> Read it.", "> [!NOTE]\n> READ IT."),
        ("It[^a].\n\n[^a]: So it\nis.\n[^b]: No way.", "IT[^a].\n\n[^a]: SO IT IS.\n[^b]: NO WAY."),
        ("Hit <kbd>Tab</kbd> {{ a_b }} $x_a$ :tada:", "HIT <kbd>Tab</kbd> {{ a_b }} $x_a$ :tada:"),
        ("<b>\nOne\ntwo\n</b>", "<b>\nONE TWO\n</b>"),
        ("<details>\n<summary>More</summary>", "<details>\n<summary>MORE</summary>"),
        ("a \\*b\\* snake_case \\$5", "A \\*B\\* SNAKE_CASE \\$5"),
    ],
)
def test_only_the_prose_changes(translated, source, expected):
    assert translated("a.md", source) == expected


def test_a_wrapped_sentence_with_markup_is_one_passage_with_its_line(translated):
    translated("a.md", "---\na: b\n---\n\n[`make`](a.md) is **very\ndoubtful** <1> here.\n")
    assert translated.seen == ["{2} is <3>very doubtful</3> <1> here."]
    assert translated.result.needs_review == ["line 5"]


@pytest.mark.parametrize(
    ("translation", "html"),
    [
        ("a<1> b </1>c", "a <em>b</em> c"),
        ("a<1>b</1>c", "a<em>b</em>c"),
        ("1. <1>Mai</1> <b>", "1. <em>Mai</em> &lt;b&gt;"),
        ("no tags", "one <em>two</em>"),
    ],
)
def test_emphasis_survives_its_translation(translated, translation, html):
    assert (
        READER.render(translated("a.md", "one _two_", lambda _: translation)) == f"<p>{html}</p>\n"
    )


@settings(max_examples=100)
@given(made_of("a", " ", "1.", "&amp;", "<b>", "[a](b)", *"*_`#>-+|[]()!\\~=$:", most=8))
def test_a_translation_stays_text(translated, text):
    if not text.strip():
        return
    source = "# x\n\nx\n\n- x\n\n| x |\n|---|\n"
    before, after = map(READER.parse, (source, translated("a.md", source, lambda _: text)))
    assert [token.type for token in after] == [token.type for token in before]
    for token in (token for token in after if token.type == "inline"):
        assert [(x.type, x.content) for x in token.children] == [("text", " ".join(text.split()))]


PARTS = "word", "two words", " ", "\n", "\n\n", "  \n", "\n- ", "\n> ", "\n1. ", "\n# ", "\n    "
MARKUP = "*", "**", "_", "`", "~~", "[", "](a.md)", "![", "<b>", "\\*", "&amp;", "|", "\n|-|-|\n"


@settings(max_examples=150)
@given(made_of(*PARTS, *PARTS[:3], *MARKUP, most=20))
def test_round_trip(translated, source):
    def read(text):
        return re.sub(r"\s+", " ", READER.render(text)).upper()

    assert translated("a.md", source, same) == source
    assert read(translated("a.md", source)) == read(source)


def test_mathematics_with_an_empty_line_stays(translated):
    page = "%s\n\n$$\narea = width\n\n+ the rest\n$$\n\n%s\n"
    assert translated("a.md", page % ("one", "two")) == page % ("ONE", "TWO")


def test_html_that_is_left_in_a_list_gets_a_warning(translated, caplog):
    translated("a.md", "- <div>\n  Some words\n  </div>\n")
    assert "a.md, line 2: HTML that spans" in caplog.text
