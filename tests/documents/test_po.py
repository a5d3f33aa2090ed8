import gettext
import os
import shutil
import subprocess

import polib
import pytest
from hypothesis import given, strategies

from crosshead.documents.plural_forms import BY_LANGUAGE, stated_forms
from crosshead.errors import CrossheadError

from .fakes import made_of, same, shout

TEMPLATE = r"""# A title.
#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: shop 1.0\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#. For the translator
#: shop.c:10
msgctxt "menu"
msgid "Open"
msgstr ""

#, c-format
msgid "\nRead %zu of %.*s, 5%% done.\n"
msgstr ""

#, fuzzy
#~| msgid "Older"
#~ msgid "Old"
#~ msgstr "Alt"

#| msgid "A guess"
msgid "A doubtful guess"
msgstr ""

#, python-format
msgid "One file"
msgid_plural "%(count)d files"
msgstr[0] ""
msgstr[1] ""

msgid "Close"
msgstr "Schließen"

msgid ""
"The shop will stay closed until\n"
"further notice.\n"
"  -q  be quiet"
msgstr ""
# A last comment
"""


@pytest.fixture
def msgfmt():
    if not shutil.which("msgfmt") and not os.environ.get("CI"):
        pytest.skip("there is no msgfmt on PATH")

    def check(path):
        command = ["msgfmt", "--check", "-o", os.devnull, path]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return check


def entries(text):
    return {entry.msgid: entry for entry in polib.pofile(text + '\nmsgid "end"\nmsgstr ""')}


def test_only_missing_translations_and_the_header_change(translated, msgfmt):
    written = translated("a.pot", TEMPLATE)
    msgfmt(translated.output)
    lines = iter(written.split("\n"))
    kept = [line for line in TEMPLATE.split("\n")[8:] if not line.endswith(' ""')]
    assert all(line in lines for line in kept)  # in their order
    assert [entry.msgstr for entry in entries(written).values()][:-1] == [
        "OPEN",
        "\nREAD %zu OF %.*s, 5%% DONE.\n",
        "Alt",
        "A DOUBTFUL GUESS",
        "",
        "Schließen",
        "THE SHOP WILL STAY CLOSED UNTIL\nFURTHER NOTICE.\n  -Q  BE QUIET",
    ]
    assert "The shop will stay closed until further notice." in translated.seen
    assert [key for key, entry in entries(written).items() if entry.fuzzy] == [
        "Old",
        "A doubtful guess",
    ]
    assert translated.result.needs_review == ["line 26"]
    assert translated.result.warnings[0].endswith("a.pot, line 26: It is doubtful.")


@pytest.mark.parametrize(
    ("target", "code", "forms", "fuzzy"),
    [
        ("German", "de", "1n", False),
        ("pt-br", "pt_BR", "1n", False),
        ("ja", "ja", "n", False),
        ("is", "is", "nn", False),  # 21 takes the first form
        ("pl", "pl", "1nn", True),
        ("ar", "ar", "n1nnnn", True),
    ],
)
def test_plurals_follow_the_target(translated, msgfmt, target, code, forms, fuzzy):
    written = translated("a.pot", TEMPLATE, target=target)
    msgfmt(translated.output)
    entry, header = entries(written)["One file"], polib.pofile(written).metadata
    texts = {"1": "ONE FILE", "n": "%(count)d FILES"}
    assert (list(entry.msgstr_plural.values()), entry.fuzzy) == ([texts[x] for x in forms], fuzzy)
    assert (header["Language"], header["Plural-Forms"][9]) == (code, str(len(forms)))


@pytest.mark.usefixtures("msgfmt")
def test_plural_forms_agree_with_gettext(tmp_path):
    (tmp_path / "a.pot").write_text(TEMPLATE.replace("CHARSET", "UTF-8"))
    codes = ["de", "fr", "pt_BR", "ja", "ga", "lv", "lt", "ro", "ru", "cs", "pl", "sl"]
    for code in codes:
        command = ["msginit", "--no-translator", "-i", tmp_path / "a.pot", "-o", "-", "-l", code]
        made = polib.pofile(subprocess.run(command, capture_output=True, text=True).stdout)
        assert stated_forms(made.metadata["Plural-Forms"]).choices() == BY_LANGUAGE[code].choices()
    for number, expression in BY_LANGUAGE.values():
        assert set(map(gettext.c2py(expression), range(200))) == set(range(number))


@pytest.mark.parametrize(
    ("flag", "source", "translation", "expected", "fuzzy"),
    [
        ("c-format", "Half of %s", '50 % of "{}" \\', '50 %% of "%s" \\', False),
        ("c-format", "Half of %s", "Half", "Half", True),
        ("python-brace-format", "Hi {name}", "Hi {name} }", "Hi {name} }", True),
        ("no-c-format", "Half", "50% sure", "50% sure", False),
    ],
)
def test_no_translation_breaks_a_format(
    translated, msgfmt, flag, source, translation, expected, fuzzy
):
    written = translated("a.po", f'#, {flag}\nmsgid "{source}"\nmsgstr ""', lambda _: translation)
    msgfmt(translated.output)
    (entry,) = polib.pofile(written)
    assert (entry.msgstr, entry.fuzzy, flag in entry.flags) == (expected, fuzzy, True)


MESSAGES = made_of("word", "Three more words ", " ", "\n", "\t", '"', "\\", "%s", "{a}", "<1>", "é")


@given(strategies.lists(MESSAGES, min_size=1, max_size=4, unique=True), strategies.booleans())
def test_round_trip(translated, messages, is_format):
    catalogue = polib.POFile()
    catalogue += (polib.POEntry(msgid=one, flags=["c-format"] * is_format) for one in messages)
    assert [
        one.msgstr for one in polib.pofile(translated("a.po", str(catalogue), same))
    ] == messages
    for entry in polib.pofile(translated("a.po", str(catalogue))):
        assert entry.msgstr.upper().split() == shout(entry.msgid).upper().split()
        assert entry.msgstr.count("\n") == entry.msgid.count("\n")
        assert not entry.fuzzy


def test_a_catalogue_is_read_in_the_encoding_that_it_states(translated, msgfmt):
    source = TEMPLATE.replace("CHARSET", "KOI8-R").replace("Schließen", "Закрыть")
    assert 'msgstr "Закрыть"' in translated("a.po", source.encode("koi8-r"), target="ru").decode()
    msgfmt(translated.output)


def test_the_language_must_be_known(translated):
    with pytest.raises(CrossheadError, match="Name it with target"):
        translated("a.pot", TEMPLATE, target=None)
    with pytest.raises(CrossheadError, match="plural forms of xx"):
        translated("a.pot", TEMPLATE, target="xx")


def test_escapes_by_number_and_strings_side_by_side(translated):
    written = translated("a.po", 'msgid "\\033[1mthe \\x41" " file\\a \\\\033"\nmsgstr ""\n')
    assert written.endswith('msgstr "\\033[1mTHE A FILE\\007 \\\\033"\n')


def test_flags_on_several_lines_all_count(translated):
    translated("a.po", '#, c-format\n#, no-wrap\nmsgid "%zu files"\nmsgstr ""\n')
    assert translated.seen == ["{} files"]
