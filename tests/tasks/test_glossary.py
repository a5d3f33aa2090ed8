import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosshead import CrossheadError
from crosshead.data.glossary import read_terms
from crosshead.text.glossary import Glossary
from crosshead.text.placeholders import kept_spans, patterns

TERMS = {
    "cart": "Warenkorb",
    "gift card": "Gutschein",
    "gift": "Geschenk",
    "IT": "EDV",
    "C++": "C++",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a cart, a Cart, a CART, a cartoon", "a Warenkorb, a Warenkorb, a WARENKORB, a cartoon"),
        ("a gift  card or a gift\ncard", "a Gutschein or a Geschenk\ncard"),
        ("IT says it is C++.", "EDV says it is C++."),
        ("{cart} at https://a.b/cart", "{cart} at https://a.b/cart"),
    ],
)
def test_terms_match_whole_words_outside_what_is_kept(text, expected):
    assert Glossary(TERMS).applied(text, kept_spans(text, patterns([])))[0] == expected


@given(st.lists(st.sampled_from(["cart", "{a}", "<b>", "word", "gift"])))
def test_the_spans_are_the_terms_and_what_was_kept(words):
    text = " ".join(words)
    applied, spans, _ = Glossary(TERMS).applied(text, kept_spans(text, patterns([])))
    expected = [TERMS.get(word, word) for word in words if word != "word"]
    assert [applied[start:end] for start, end in spans] == expected


def test_a_translation_has_the_terms(translate):
    texts = ["Your cart is empty.", "Put the gift card in the <b>cart</b>.", "Cart", "cart or cart"]
    results = [one.text for one in translate(texts, target="de", glossary=TERMS)]
    assert results[0] == "Ihr Warenkorb ist leer."
    assert "Gutschein" in results[1]
    assert "<b>Warenkorb</b>" in results[1]
    assert results[2:] == ["Warenkorb", "Warenkorb oder Warenkorb"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "cart,Warenkorb\nhome page,Startseite\n"),
        ("a.csv", "Term;Translation\r\ncart;Warenkorb\r\n\r\n home page ;Startseite\r\n"),
        ("a.csv", "Our words,\nen,de\ncart,Warenkorb\nhome page,Startseite\ncart,Warenkorb\n"),
        ("a.csv", "English,German,Note\ncart,Warenkorb,\nhome page,Startseite,one word\n"),
        ("a.csv", "translation,term\nWarenkorb,cart\nStartseite,home page\n"),
        ("a.txt", "cart\tWarenkorb\nhome page\tStartseite"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_terms(tmp_path / name) == {"cart": "Warenkorb", "home page": "Startseite"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("cart\nshop\n", "two columns"),
        ("cart,Warenkorb\nshop,\n", "line 2: a term or its translation is missing"),
        ("cart,Warenkorb\ncart,Wagen\n", "line 2: 'cart' has the translation 'Warenkorb'"),
    ],
)
def test_a_bad_file_is_refused_before_a_model_is_loaded(command, tmp_path, content, message):
    (tmp_path / "terms.csv").write_text(content)
    status, _, errors = command("translate", "Hi", "--glossary", "terms.csv", "--model", "./none")
    assert status == 1
    assert message in errors


def test_a_bad_entry_is_refused():
    with pytest.raises(CrossheadError, match="unlike 5"):
        Glossary({"five": 5})
