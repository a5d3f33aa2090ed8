import json

import pytest
from hypothesis import given, strategies

from crosshead.documents.json_shape import shape_of

from .fakes import made_of, same

MESSAGES = r"""{
	"z key" : {"title": "%s", "n": 1.50, "on": true, "list": ["%s", null]},
	"@z key": {"description": "For the translator", "more": ["words"]},
	"files": "%s {n, plural, one {# {a, select, b {{c, plural, other {{d}}}}}} other {# files}}",
	"link": "%s $t(other.key)", "icon": "logo.png", "colour": "#fff", "empty": ""
}"""


def test_only_the_prose_changes(translated):
    written = translated("a.json", MESSAGES % ((r"a \"café\"\n",) * 4))
    assert written == MESSAGES % ((r"A \"CAFÉ\"\n",) * 2 + (r"a \"café\"\n", r"A \"CAFÉ\"\n"))
    assert translated("a.json", MESSAGES % (("one",) * 4)) == MESSAGES % (("ONE",) * 4)
    assert translated.result.needs_review == ["line 4"]


TEXTS = made_of("word", " ", "\n", '"', "\\", ":", "é", "[", "}", "\ud83d", least=0, most=6)
VALUES = strategies.recursive(
    TEXTS | strategies.integers() | strategies.none(),
    lambda inner: strategies.lists(inner) | strategies.dictionaries(TEXTS, inner),
    max_leaves=8,
)


def in_capitals(value):
    if isinstance(value, dict):
        return {key: in_capitals(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(in_capitals, value))
    return value.upper() if isinstance(value, str) else value


@given(VALUES, strategies.sampled_from([None, 2]))
def test_round_trip(translated, value, indent):
    source = json.dumps(value, indent=indent)
    assert translated("a.json", source, same) == source
    assert json.loads(translated("a.json", source)) == in_capitals(value)


@pytest.mark.parametrize(
    ("content", "shape"),
    [
        ({"title": "My shop", "menu": {"open": "Open a file now"}}, "messages"),
        ({"menu": {"open": "Open"}, "errors": {"empty": "This field is empty."}}, "messages"),
        ({"menu": {"open": "Open a file now", "quit": "Quit"}}, "messages"),
        ({"open": "Open", "quit": "Quit"}, "either"),
        ({"a": {"review": "Good", "n": 1}, "b": {"review": "Bad", "n": 2}}, "either"),
        ({"text": {"0": "Good", "1": "Bad"}}, "either"),
        ({"text": "Good", "author": {"name": "Ada"}}, "either"),
        ({"about": {"by": "Ada"}, "rows": [{"text": "Good"}]}, "table"),
        ({"columns": ["text"], "data": [["Good"]]}, "table"),
        ({"text": ["Good", "Bad"]}, "table"),
        ([{"text": "Good"}], "table"),
    ],
)
def test_tables_stay_tables(tmp_path, content, shape):
    (tmp_path / "a.json").write_text(json.dumps(content))
    assert shape_of(tmp_path / "a.json", None) == shape
