"""Faults of a generated text that show when it is laid beside its source."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from .words import UNSPACED

WORD = re.compile(rf"{UNSPACED.pattern}|[^\W\d_]+|\d+")
LONE_WORD = re.compile(r"(?<![\w./\\@-])[^\W\d_]+(?![\w/\\@]|[.-]\w)")  # not part of a file's name
# Digits, with their groups of thousands in the Western or the Indian way. A fraction stands apart.
NUMBER = re.compile(r"\d{1,3}(?:(?:,\d\d)*[,.'’ \xa0\u202f]\d{3})+(?!\d)|\d+")
NEGATIVE = re.compile(r"(?<![^\s(\[:=])[-−–][$€£]?(\d+)")
AFTERNOON = re.compile(r"(?<![\d:.])(\d\d?)(?:[:.]\d\d)?\s?(?:[-–]|to\b|and\b|p\.?m\b)", re.I)
SYLLABLE = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
SPELT_OUT = 20  # writers give numbers up to here as words
LOOP_WORDS = 3


def value_of(number: str) -> str:
    """The same for 1,200 and 1 200, and for 7 in any script."""
    digits = (str(unicodedata.decimal(one)) for one in number if one.isdecimal())
    return "".join(digits).lstrip("0")


def numbers_in(text: str) -> dict[str, str]:
    """Each number's spelling by its value, without zeros such as those of 8:00."""
    found = {value_of(number): number for number in NUMBER.findall(text)}
    found.pop("", None)
    return found


def new_numbers(source: str, text: str) -> list[str]:
    """The text's numbers that the source lacks."""
    given, parts = numbers_in(source), set(map(value_of, re.findall(r"\d+", source)))
    return [
        number
        for value, number in numbers_in(text).items()
        if value not in given and not parts.issuperset(map(value_of, re.findall(r"\d+", number)))
    ]


def changed_numbers(source: str, translation: str) -> list[str]:
    """The source's numbers that a translation has lost or altered."""
    lost = new_numbers(translation, source)
    added = set(map(value_of, new_numbers(source, translation)))
    if re.search(r"p\.?m\b", source, re.I):  # 5 pm may become 17:00
        for hour in AFTERNOON.findall(source):
            if hour in lost and (later := str(int(hour) + 12)) in added:
                lost.remove(hour)
                added.remove(later)
    # 1990s may become 90er, and 1998-99 1998-1999.
    years = {value[2:]: value for value in map(value_of, (*lost, *added)) if len(value) == 4}
    lost = [one for one in lost if one[2:] not in added and years.get(one) not in added]
    if not added:
        lost = [number for number in lost if not is_small(number)]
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
