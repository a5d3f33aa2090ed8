"""Finds e-mail addresses, telephone numbers and card numbers by their form.

Every repeat in these patterns is bounded, or is entered once for each word, so time is linear.
"""

import re
from collections.abc import Iterator

Found = tuple[int, int, str]  # a start, an end and a label

EMAIL = re.compile(
    r"(?<![\w.%+-])[\w.%+-]++(?:['’][\w.%+-]++)?@(?:[\w-]{1,63}\.){1,10}[^\W\d_]{2,63}"
)

SPACE = r"[ \xa0\u2009\u202f]"
DASH = r"[-\u2010-\u2013]"
GAP = rf"(?:{SPACE}|{DASH}|\.)"
# A number is not part of a longer one, of a code or of a time, and has no currency beside it.
BEGINS = rf"(?<![\dA-Za-z$€£¥₹#])(?<![$€£¥₹]{SPACE})(?<!\d[.:])(?<!\d{DASH})"
CURRENCY = r"[$€£¥₹](?!\d)|(?:EUR|USD|GBP|CHF|JPY|kr|zł|euros?|dollars?|pounds?)\b"
ENDS = rf"(?![\dA-Za-z%]|[.:]\d|,\d\d?(?!\d)|{DASH}\d|{SPACE}?(?:{CURRENCY}))"

CARD_GAP = rf"(?:{SPACE}{{1,2}}|{DASH})"
CARD = re.compile(
    rf"""(?<![\d+])(?<!\d\.)(?=(
        \d{{13,19}}
        | \d{{4}}(?:{CARD_GAP}\d{{4}}){{2}}(?:{CARD_GAP}\d{{1,4}}){{1,2}}
        | \d{{4}}{CARD_GAP}\d{{6}}{CARD_GAP}\d{{4,5}}
    )(?!\d))""",
    re.VERBOSE,
)

# The next digit of a telephone number. One alone after a space begins something else, as in "2 pm".
DIGIT = rf"(?:(?:{SPACE}?(?:{DASH}|[/()]){SPACE}?|{GAP})?\d)"
LAST = rf"(?<!{SPACE}\d)"
EXTENSION = rf"(?:,?{SPACE}?(?:x|ext\.?){SPACE}?\d{{1,5}})?"
FORMS = (
    rf"(?:\(\+|\+{SPACE}?|00)[1-9]{DIGIT}{{7,14}}",  # international
    rf"(?:\(0|0)[1-9]{DIGIT}{{7,10}}",  # with the leading 0 of most of Europe, Asia and Africa
    rf"(?:[18]{GAP}?)?\(\d{{2,4}}\){GAP}?\d{{3,5}}(?:{GAP}?\d{{2}}){{2}}",  # area code in brackets
    rf"(?:1{GAP})?\d{{3}}(?:{GAP}|/)\d{{3}}{GAP}\d{{4}}",  # North America
    r"1?[2-9]\d{9}",  # the same, with no gaps
    rf"[2-9]\d\d{DASH}(?!\d\d[05]0)\d{{4}}",  # the same, local; 500-1000 is a range
    rf"[6-9]\d{{4}}{GAP}?\d{{5}}",  # India
    rf"1[3-9]\d{GAP}?\d{{4}}{GAP}?\d{{4}}",  # China
    rf"[6-9]\d\d(?:{SPACE}\d\d){{3}}",  # Spain
)
PHONES = [re.compile(rf"{BEGINS}(?P<number>{form}{LAST}{EXTENSION}){ENDS}") for form in FORMS]
# After a word such as "call", any seven digits or more will do.
CUE = r"(?i:\b(?:call|ring|dial|text|(?:tele|cell)?phone|tel|telefon|mobile|mob|cell|fax|whatsapp))"
LINK = r"(?i:[\s.:]{1,4}(?:me|us|him|her|them|back|on|at|number|no|is)\b){0,3}[\s.:]{1,4}"
PHONES.append(re.compile(rf"{CUE}{LINK}(?P<number>\(?\d{DIGIT}{{6,13}}{LAST}){ENDS}"))

YEAR = r"(?:19|20)\d\d"
DAY = r"(?:[0-2]?\d|3[01])"
NO_PHONE = re.compile(
    rf"""{DAY}([-./ ]){DAY}\1{YEAR}(?!\d) | {YEAR}([-./]){DAY}\2{DAY}(?!\d)
    | {DAY}([-./]){DAY}\3\d\d(?:$|\s|(?!\3)\D)
    | (?:{DAY}[./])?{YEAR}(?:\D{{1,3}}(?:{DAY}[./])?{YEAR})+$
    | {DAY}\.\d\d\.?\s?{DASH}
    | 1\d\d\s\d{{3}}\s\d{{4}}$ | \+?\d+\.\d{{1,7}}$ | \+\d{{1,3}}(?:\D\d{{3}})*\D000$""",
    re.VERBOSE,
)
YEARS = re.compile(rf"(?:{YEAR}\D+)+{YEAR}")


def identifiers(text: str) -> Iterator[Found]:
    """Each one that the text holds, the surest kinds first. They may overlap."""
    for found in EMAIL.finditer(text) if "@" in text else ():
        yield found.start(), found.end(), "EMAIL"
    yield from cards(text)
    for pattern in PHONES:
        for found in pattern.finditer(text):
            if not NO_PHONE.match(found["number"]):
                yield found.start("number"), found.end("number"), "PHONE"


def cards(text: str) -> Iterator[Found]:
    reached = 0
    for found in CARD.finditer(text):
        # The last group may be the expiry date or the security code.
        for number in (re.sub(r"\D+\d+$", "", found[1]), found[1]):
            if found.start() >= reached and is_card(number):
                reached = found.start() + len(number)
                yield found.start(), reached, "CARD"


def is_card(number: str) -> bool:
    """Whether a number has a card's length, and passes Luhn's check."""
    digits = [int(one) for one in number if one.isdecimal()]
    # Of the short ones, others are ISBNs, bar codes and times in milliseconds.
    if not (15 <= len(digits) <= 19 or (len(digits) in (13, 14) and digits[0] in (3, 4))):
        return False
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    return (sum(digits[::-2]) + sum(doubled)) % 10 == 0 and not YEARS.fullmatch(number)
