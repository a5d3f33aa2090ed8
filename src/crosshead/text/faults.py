"""Faults of a generated text that show when it is laid beside its source."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from .words import UNSPACED

WORD = re.compile(rf"{UNSPACED.pattern}|[^\W\d_]+|\d+")
LONE_WORD = re.compile(r"(?<![\w./\\@-])[^\W\d_]+(?![\w/\\@]|[.-]\w)")  # not part of a file's name
NUMBER = re.compile(r"\d+(?:[.,:'’]\d+|[ \xa0\u202f]\d{3}(?!\d)| ?h ?\d\d(?!\d))*")
# Groups of thousands, in the Western or the Indian way.
THOUSANDS = re.compile(r"\d+|(?!0)\d{1,3}(?:,\d\d)*(?:[^\d:h]\d{3})+")
FRACTION = re.compile(r"(.*\d)(?:[.,:]| ?h ?)(\d+)")  # a time's minutes count as one
AFTERNOON = re.compile(r"(?i)[\d ]p\.?m\b")
AFTERNOON_HOUR = re.compile(r"(?i)(?<![\d:.])(0?[1-9]|1[01])(?:[:.]\d\d)? ?p\.?m\b")
SAYS_AFTERNOON = re.compile(  # in some languages. In others, a time in words is flagged.
    r"(?i)p\.? ?m\b|abend|mittag|nacht|soir|midi|sear|amiaz|tarde|noche|noite|sera|pomerig|avond"
)
NEGATIVE = re.compile(r"(?<![^\s(\[:=])[-−–][$€£]?(\d+)")
YEAR = re.compile(r"\d{4}[-–/]")  # that opens a range
SYLLABLE = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
SPELT_OUT = 20  # writers give numbers up to here as words
LOOP_WORDS = 3


def digits_of(number: str) -> str:
    """Without separators, and the same in any script."""
    return "".join(str(unicodedata.decimal(one)) for one in number if one.isdecimal())


def readings(number: str) -> set[str]:
    """The values that a spelling may have: 1,200 is 1200 in English and 1.2 in German."""
    values = {digits_of(number).lstrip("0")} if THOUSANDS.fullmatch(number) else set()
    if (found := FRACTION.fullmatch(number)) and THOUSANDS.fullmatch(found[1]):
        whole, fraction = map(digits_of, found.groups())
        values.add(f"{whole.lstrip('0')}.{fraction.rstrip('0')}".rstrip("."))
    return values


def parts_of(number: str) -> set[str]:
    """The numbers of a date, a score or a list. A decimal has none."""
    is_list = re.search(r"[:h\s]", number) or not readings(number)
    return {digits_of(one).lstrip("0") for one in re.findall(r"\d+", number)} if is_list else set()


def numbers_in(text: str) -> Iterator[tuple[str, set[str]]]:
    """Each number, with the values that may stand for it in another text."""
    is_afternoon = AFTERNOON.search(text)
    for found in NUMBER.finditer(text):
        values, before = readings(found[0]), text[max(found.start() - 5, 0) : found.start()]
        if len(found[0]) == 4 and (text.startswith("s", found.end()) or YEAR.fullmatch(before)):
            values.add(found[0][2:].lstrip("0"))  # the 1990s are the 90s, and 1998-1999 is 1998-99
        elif len(found[0]) == 2 and YEAR.fullmatch(before):
            values.add(before[:2] + found[0])
        for hour, point, minutes in [one.partition(".") for one in values if is_afternoon]:
            if 0 < len(hour) <= 2 and int(hour) < 12:
                values.add(f"{int(hour) + 12}{point}{minutes}")
        yield found[0], values


def new_numbers(source: str, text: str) -> list[str]:
    """The text's numbers that the source lacks."""
    known = {one for number, values in numbers_in(source) for one in values | parts_of(number)}
    return [
        number
        for number, values in numbers_in(text)
        if not values & known and not set() < parts_of(number) <= known
    ]


def changed_numbers(source: str, translation: str) -> list[str]:
    """The source's numbers that a translation has lost or altered."""
    lost = new_numbers(translation, source)
    if lost and not new_numbers(source, translation):
        lost = [number for number in lost if not is_small(number)]
    if not SAYS_AFTERNOON.search(translation):
        written = set(re.findall(r"\d+", translation))
        hours = (x for x in AFTERNOON_HOUR.finditer(source) if str(int(x[1]) + 12) not in written)
        lost += [hour[0] for hour in hours]
    signed = NEGATIVE.findall(translation)
    if "minus" not in translation.lower():
        lost += [f"-{number}" for number in NEGATIVE.findall(source) if number not in signed]
    return lost


def is_small(number: str) -> bool:
    """Whether a writer might give it as a word."""
    return len(number) <= 2 and int(number) <= SPELT_OUT


def runs(words: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(length)), strict=False)


def looped(source: str, text: str) -> str | None:
    """Some words that the text says over and over, more often than the source repeats anything."""
    words = WORD.findall(text.lower())
    if len(words) - len(set(words)) < LOOP_WORDS:
        return None
    given = WORD.findall(source.lower())
    for length, excess in ((LOOP_WORDS, 2), (3 * LOOP_WORDS, 1)):
        for run, count in Counter(runs(words, length)).most_common(1):
            usual = max(Counter(runs(given, length // 3 + 1)).values(), default=1)
            if count >= usual + excess:
                return " ".join(run)
    return None


def relative_length(source: str, translation: str) -> float:
    """In characters, of which a Chinese, Japanese or Korean one says as much as several letters."""
    given, written = (len(one) + 2 * len(SYLLABLE.findall(one)) for one in (source, translation))
    return written / max(given, 1)


def common_words(text: str) -> list[str]:
    """Those that any translation would change: not names, and not very short."""
    first, *rest = LONE_WORD.findall(text) or [""]
    first = first.lower() if first.istitle() else first
    return [word for word in (first, *rest) if word.islower() and len(word) > 2]


def copied_share(source: str, translation: str) -> float:
    """The share of a source's common words that come back as they were."""
    words, written = common_words(source), set(WORD.findall(translation.lower()))
    return sum(word in written for word in words) / max(len(words), 1)


def is_copy(source: str, translation: str) -> bool:
    """Whether the model wrote its source out again."""
    return copied_share(source, translation) > 0.75 and len(common_words(source)) > 1
