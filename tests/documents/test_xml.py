import pytest
from hypothesis import given
from lxml import etree

from crosshead import CrossheadError

from .fakes import made_of, same

FEED = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE feed [<!ENTITY shop "The Bakery">]>
<feed note='a > b'><!-- a
comment --><title>%s</title><item
  id="one">%s <b>%s</b> &shop; &#169; <code>some code</code></item>
  <body><![CDATA[%s]]></body>
</feed>
"""


def test_only_the_prose_changes(translated):
    source = FEED % ("a &amp; b", "doubtful", "c", "d & e")
    assert translated("a.xml", source, same) == source
    assert translated("a.xml", source) == FEED % ("A &amp; B", "DOUBTFUL", "C", "D & E")
    assert translated.result.needs_review == ["line 4"]


@given(made_of("a", "<b>", "&", "&amp;", "]]>", "<!--", '"'))
def test_a_translation_stays_text(translated, text):
    source = "<a><b>x</b><c><![CDATA[x]]></c></a>"
    written = translated("a.xml", source, lambda one: one.replace("x", text))
    assert [element.text for element in etree.fromstring(written)] == [text, text]


@pytest.mark.parametrize("end", ["</r", "<!-- a"])
def test_what_is_never_closed_is_an_error(translated, end):
    with pytest.raises(CrossheadError, match=r"line 2: .* never closed"):
        translated("a.xml", f"<r>\n<s>The shop is closed.</s>{end}")
