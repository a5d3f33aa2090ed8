import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosshead.text import faults
from crosshead.text.framings import FRAMINGS


@pytest.mark.parametrize(
    ("source", "translation", "changed"),
    [
        ("It costs 1,200.50 euros.", "Es kostet 1.200,50 Euro.", []),
        ("10,000 people", "10 000 personnes", []),
        ("12,50,000 rupees", "1.250.000 Rupien", []),
        ("Open 9 to 5 pm.", "Von 9 bis 17:00 Uhr.", []),
        ("in the 1990s", "in den 90er Jahren", []),
        ("in 1998-99", "1998-1999", []),
        ("3 dogs", "drei Hunde", []),
        ("on 5/12/2020", "am 12.05.2020", []),
        ("42 days", "٤٢ يوما", []),
        ("from 10-12", "von 10 bis 12", []),
        ("Take 3 tablets.", "Nehmen Sie 4 Tabletten.", ["3"]),
        ("452.8 ft", "442,8 Fuß", ["452.8"]),
        ("1.5 mg", "15 mg", ["1.5"]),
        ("0.5 mg", "5 mg", ["0.5"]),
        ("0.125 mg", "125 mg", ["0.125"]),
        ("1.05 or 2.5", "1,5 oder 5,2", ["1.05", "2.5"]),
        ("Pay 12.50.", "Zahlen Sie 50.", ["12.50"]),
        ("Pay 1250.", "Zahlen Sie 50.", ["1250"]),
        ("at 5:30pm, or 9:00", "um 17.30 Uhr oder 9 Uhr", []),
        ("at 10:15", "à 10 h 15", []),
        ("8:30 am, not 8:30 pm", "8:30 Uhr, nicht 8:30 Uhr", ["8:30 pm"]),
        ("at 8 pm", "um 8 Uhr abends", []),
        ("won 2-1", "gewann 2:1", []),
        ("room 214", "das Zimmer", ["214"]),
        ("It is -12 degrees.", "Es sind 12 Grad.", ["-12"]),
        ("It is -12 degrees.", "Es sind minus 12 Grad.", []),
    ],
)
def test_changed_numbers(source, translation, changed):
    assert faults.changed_numbers(source, translation) == changed


@given(st.text("0123456789,.-: ²٣pm abc", max_size=60))
def test_a_text_has_no_fault_beside_itself(text):
    assert faults.changed_numbers(text, text) == faults.new_numbers(text, text) == []
    assert faults.looped(text * 4, text * 4) is None


def test_a_loop_is_a_repeat_that_the_source_lacks():
    assert faults.looped("Keep off the grass.", "Es ist es es es es es es.") == "es es es"
    assert faults.looped("No, no, no, no, no!", "Nein, nein, nein, nein, nein!") is None


def test_a_copy_is_of_common_words():
    assert faults.is_copy("Happy birthday!", "Happy birthday!")
    for text in ("Burger King", "report_final.docx", "Hotel", "NATO HQ"):
        assert not faults.is_copy(text, text)


@pytest.mark.parametrize(
    ("framing", "source", "written", "expected"),
    [
        (0, "It was bad.", 'Er sagte: "Es war schlecht".', "Es war schlecht."),
        (0, "It was bad!", "Il a dit : « C'était mauvais ! »", "C'était mauvais !"),
        (0, "It was bad.", "Es war schlecht.", None),
        (1, "it was bad", "„es war schlecht.“", "es war schlecht"),
        (1, 'Press "Go"', '„Drücken Sie "Los"“', 'Drücken Sie "Los"'),
        (2, "It was bad.", "Herr Präsident, es war schlecht.", "Es war schlecht."),
        (3, "Bad.", "a) Schlecht.", "Schlecht."),
    ],
)
def test_a_frame_comes_off(framing, source, written, expected):
    assert FRAMINGS[framing].unframed(source, written) == expected
