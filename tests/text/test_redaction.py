import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosshead.text.names import Name
from crosshead.text.redaction import masked, to_mask

MASKED = {
    "PHONE": """+1 (415) 555-0132|+44 (0)20 7946 0958|0049 30 901820|+33 6 12 34 56 78|+14155550132
        |06.12.34.56.78|020 7946 0958|07700 900123|030/1234567|(02) 9876 5432|415.555.0132|555-0199
        |1-800-555-0199|4155550132|98765 43210|138 0013 8000|(11) 91234-5678|8 (495) 123-45-67
        |612 34 56 78|415-555-0132 x12""",
    "CARD": "4111 1111 1111 1111|5555-5555-5555-4444|378282246310005|3782 822463 10005",
    "EMAIL": "o'neil+x@mail.example.org|zoë@bücher.example|4155550132@example.com",
}
KEPT = """2024-01-15|15.01.2024|01/02/2024 10:30|01.02.24 10:30|01/02/2024-03/04/2024|1999-2004
    |1999 2000 2001 2002|$1,200.50|1 200 000|€ 4155550132|09.00-17.00|0900-1700|500-1000|+12.5
    |3.14159265358|192.168.1.100|978-0-306-40615-7|+1 000 000|4111 1111 1111 1112|call 2024-01-15
    |+51.5073509|3@4.50|@ada"""


def redacted(text, *names):
    found = [Name(label, at := text.index(name), at + len(name), [1]) for label, name in names]
    spans = to_mask(text, found, {"will", "new"}.__contains__)
    return masked(text, [span[:3] for span in spans])


@pytest.mark.parametrize("label", MASKED)
def test_what_is_masked(label):
    for one in map(str.strip, MASKED[label].split("|")):
        assert redacted(f"Use {one}, {one} or {one}.") == "Use {0}, {0} or {0}.".format(
            f"[{label}]"
        )


def test_dates_prices_and_other_numbers_stay():
    texts = [f"Use {one.strip()}." for one in KEPT.split("|")]
    assert list(map(redacted, texts)) == texts


def test_a_number_ends_where_the_next_begins():
    assert redacted("020 7946 0958 2 times") == "[PHONE] 2 times"
    assert redacted("415-555-0132,415-555-0133") == "[PHONE],[PHONE]"
    assert redacted("4111 1111 1111 1111 12/26") == "[CARD] 12/26"
    assert redacted("Tel: 22 33 44 55") == "Tel: [PHONE]"


@given(st.integers(10**14, 10**15 - 1))
def test_one_check_digit_in_ten_makes_a_card(start):
    assert [redacted(f"{start}{digit}") for digit in range(10)].count("[CARD]") == 1


def test_further_mentions():
    text = "Will Okafor left New York. Will will ask okafor, OKAFOR's son, a new man in new york."
    assert redacted(text, ("PER", "Will Okafor"), ("LOC", "New York")) == (
        "[PER] left [LOC]. [PER] will ask [PER], [PER]'s son, a new man in [LOC]."
    )


def test_the_rest_of_a_name_that_overlaps_an_address_is_masked():
    assert redacted("Ada Byron ada@example.com", ("PER", "Ada Byron ada")) == "[PER] [EMAIL]"
