import lxml.html
import pytest
from hypothesis import given, settings

from crosshead import CrossheadError
from crosshead.documents.formats import HTML, read_paragraphs

from .fakes import made_of, same

PAGE = """<!DOCTYPE html>
<html lang=en><head><meta charset="utf-8"><title>%s</title>
<style>p { content: "some words" }</style><script>if (a < b) say("<p>words</p>")</script>
<body>
  <p CLASS='a b' title="some words">
    %s <a href="/a b?x=1&y={{ z }}">%s</a> <code>some <b>code</b></code>.<!-- a comment -->
  <p translate="no">A brand <span translate="yes">%s</span>
  <p>%s <span translate=no>A brand</span><br>%s
  <pre>some   words</pre><svg viewBox="0 0 1 1"><text>words</text></svg>
  <ul><li class="notranslate">A brand<li>%s</ul>
  {%% if a > b %%}%s {{ user.name }}{%% endif %%}
"""


def test_only_the_prose_changes(translated):
    assert translated("a.html", PAGE % (("one &amp; two",) * 8)) == PAGE % (("ONE &amp; TWO",) * 8)


@pytest.mark.parametrize(
    ("source", "seen"),
    [
        (
            "<p>The shop will\nstay closed until\nfurther notice.</p>",
            ["The shop will stay closed until further notice."],
        ),
        ("Run <code>make</code> <b>twice</b> &amp;c", ["Run {1} <2>twice</2> &c"]),
        ("<p>One<br>Two<br>and more", ["One<1/>\nTwo<2/>and more"]),
        ("<div><a href=a>Home</a> | <a href=b>Shop</a></div>", ["Home", "Shop"]),
    ],
)
def test_what_the_translator_sees(translated, source, seen):
    translated("a.html", source)
    assert translated.seen == seen


def test_a_warning_names_the_line_of_its_text(translated):
    translated("a.html", "<p>Fine.</p>\n<p>\n\n  A doubtful\nthing.")
    assert translated.result.needs_review == ["line 4"]


def test_a_translation_stays_text(translated):
    text = "<script>a && b</script> &amp;"
    paragraph = lxml.html.fromstring(translated("a.html", "<p>Words</p>", lambda _: text))
    assert (paragraph.text, len(paragraph)) == (text, 0)


def test_the_page_states_its_new_encoding(translated):
    page = '<meta charset="windows-1252"><p>A café for every single one of us</p>'
    written = translated("a.html", page.encode("cp1252"))
    assert lxml.html.fromstring(written).text_content() == "A CAFÉ FOR EVERY SINGLE ONE OF US"


def test_unclosed_paragraphs_and_rows_are_not_nesting(translated):
    translated("a.html", "<p><font>a" * 600 + "<table>" + "<tr><td>a<td><p>b" * 600)
    assert len(translated.seen) == 1800


TAGS = "<p>", "</p>", "<b>", "</b>", "<br>", "<li>", "<code>", "</code>", '<a href="a">', "</a>"


@settings(max_examples=100)
@given(
    made_of("word", " ", "\n", "&lt;1&gt;", "&nbsp;", "{1}", " < ", "<!-- a -->", *TAGS, most=20)
)
def test_round_trip(translated, source):
    def read(text):
        page = lxml.html.document_fromstring(f"<body>{text}")
        return lxml.html.tostring(page, encoding=str).upper().split()

    assert translated("a.html", source, same) == source
    assert read(translated("a.html", source)) == read(source)


@pytest.mark.parametrize(
    "page",
    [
        "<p>%s <?php echo $user->name; ?>, %s</p>",
        "<p>{%% if n<max %%}%s{%% endif %%} %s</p>",
        '<a href="<%%= link "a" %%>">%s</a><%% if a > b %%> %s',
        '<meta name=description content="On charset=latin1"><p>%s</p>%s',
    ],
)
def test_embedded_code_stays(translated, page):
    assert translated("a.html", page % ("one", "two")) == page % ("ONE", "TWO")


def test_escaped_braces_do_not_become_a_template(translated):
    assert "{{" not in translated("a.html", "<p>Write &#123;&#123; name &#125;&#125; there")


def test_a_button_is_part_of_its_sentence(translated):
    translated(
        "a.html", "<p>Click <button>Save</button> now<p><button>A</button><button>B</button>"
    )
    assert translated.seen == ["Click <1>Save</1> now", "A", "B"]


@pytest.mark.parametrize("opening", ['<a href="x>', "<!-- a", "<script>"])
def test_what_is_never_closed_is_an_error(translated, opening):
    with pytest.raises(CrossheadError, match=r"line 2: .* never closed"):
        translated("a.html", f"<p>One</p>\n{opening}two</a>\n<p>Three</p>")


def test_a_raised_figure_is_read_as_one(tmp_path):
    (tmp_path / "a.html").write_text("10<sup>-9</sup> of H<sub>2</sub>O on the 4<sup>th</sup>")
    assert read_paragraphs(tmp_path / "a.html", HTML)[0].text == "10⁻⁹ of H₂O on the 4th"
