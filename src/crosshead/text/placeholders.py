"""Parts of a text that must come through translation untouched.

A model cannot be trusted with them, and may not even have their characters. So it is given short
stand-ins that models tend to copy, and the parts are put back afterwards.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import count, islice, pairwise
from string import ascii_uppercase, whitespace
from typing import Any

from ..errors import OptionError
from .sentences import Span
from .vocabulary_gaps import is_picture

# Every repetition is bounded, or else ends where the next match would begin: time stays linear.
PLACEHOLDERS = re.compile(
    r"""
    ```(?s:.*?)``` | ``[^\n]{1,2000}?`` | `[^`\n]+`                  # code
    | <(?P<element>code|script|style)\b[^<>]*>(?s:.{0,50000}?)</(?P=element)>
    | </?[A-Za-z0-9][\w:.-]*(?:\s[^<>\n]*=[^<>\n]{0,2000})?\s?/?>    # tags
    | <[a-z]+(?:\s(?:checked|controls|disabled|hidden|open|readonly|required|selected))+\s?/?>
    | <!--(?s:.{0,2000}?)--> | <[!?][A-Za-z][^<>]*>
    | !?\[(?=[^\[\]\n]*\]\([^()\n]*\)) | \]\([^()\n]*\)    # round a Markdown link's text
    | &(?:[A-Za-z]{2,10}|\#\d{1,7}|\#x[0-9A-Fa-f]{1,6});             # HTML entities
    | [$%\#]?\{(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]*\})*\})*\}          # {name}, up to three deep
    | \$[A-Z_][A-Z0-9_]+
    | (?<!\d)%(?:\d+\$|\(\w+\))?[-+\#0]?\d*(?:\.\d+)?l{0,2}[sdifrxXgeuc@](?![a-z])    # printf
    | (?<!\d)%\d\b | \\[nt]
    | (?<![\w'’])(?=[-/.:,\ YMDdyHhms]{0,12}(?:YY|yy|HH:|hh:))       # a date's pattern
      (?P<field>[YMDdyHh])(?P=field){0,3}
      (?:[-/.:,\ ]{1,2}(?P<next>[YMDdyHhms])(?P=next){0,3}\b){1,6}
    | \x1b\[[\d;]{0,50}[A-Za-z] | [\x07\x08\x1b]                     # a terminal's codes
    | \b(?:https?://|ftp://|www\.)[^\s<>"。，、；！？）]*[^\s<>".,;:!?'’”)\]。，、；！？）]  # URLs
    | (?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+        # e-mail addresses
    """,
    re.VERBOSE,
)


def lettered(number: int) -> str:
    return f"X{ascii_uppercase[number % 23] * (1 + number // 23)}X"  # A to W


STYLES: tuple[Callable[[int], str], ...] = (
    lettered,
    lambda number: f"[{number + 1}]",
    lambda number: str(7401 + 11 * number),
)


def patterns(keep: Any) -> list[re.Pattern[str]]:
    """Compile a list of the user's regular expressions, and add the built-in placeholders."""
    try:
        compiled = [re.compile(one) if isinstance(one, str) else one for one in keep]
        for pattern in compiled:
            next(pattern.finditer(""), None)  # one for bytes fails here
        return [*compiled, PLACEHOLDERS]
    except (re.error, TypeError) as error:
        raise OptionError(
            "{keep} takes regular expressions, and {!r} is none: {}.", keep, error
        ) from error


def kept_spans(
    text: str, wanted: Sequence[re.Pattern[str]], learned: Collection[str] = ()
) -> list[Span]:
    """The spans to protect, in order, merged where they touch. `learned` is markup that the model
    met often in training, and so handles better than it would a stand-in."""
    return merged(
        found.span()
        for pattern in wanted
        for found in pattern.finditer(text)
        if found[0] and not (pattern is PLACEHOLDERS and found[0] in learned)
    )


def merged(matches: Iterable[Span]) -> list[Span]:
    """The spans in order, joined where they touch."""
    spans: list[Span] = []
    for start, end in sorted(matches):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def is_tag(kept: str) -> bool:
    return kept[0] + kept[-1] in ("<>", "[[", "![", "])")


def has_tag(kept: str) -> bool:
    return is_tag(kept) or bool(re.search(r"</?\w[^<>]*>|^!?\[|\]\(", kept))


def is_ornament(kept: str) -> bool:
    """Whether it has no part in a sentence's grammar."""
    return is_tag(kept) or is_picture(kept)


class Protected:
    """A sentence as `words[0], kept[0], words[1], ...`."""

    def __init__(self, sentence: str, spans: Sequence[Span], terms: Collection[str] = ()) -> None:
        """`terms` are kept parts that are words of the target language."""
        self._terms = terms
        edges = [0, *(edge for span in spans for edge in span), len(sentence)]
        parts = [sentence[start:end] for start, end in pairwise(edges)]
        self.words, self.kept = parts[::2], parts[1::2]
        # Tags and emoji round the whole sentence need not pass through the model at all.
        self.before = self.after = ""
        while self.kept and is_ornament(self.kept[0]) and not self.words[0].strip():
            self.before += self.words.pop(0) + self.kept.pop(0)
        while self.kept and is_ornament(self.kept[-1]) and not self.words[-1].strip():
            self.after = self.kept.pop() + self.words.pop() + self.after

    def stand_ins(self) -> Iterator[list[str]]:
        """Sets to try, one of each style, that the sentence itself does not contain."""
        text = " ".join(self.words)
        for style in STYLES:
            free = (name for name in map(style, count()) if name not in text)
            names = list(islice(free, len(self.kept)))
            # A model that is shown a term itself can give it the right article and ending.
            shown = [
                kept if kept in self._terms and self.kept.count(kept) == 1 else name
                for kept, name in zip(self.kept, names, strict=True)
            ]
            yield from [shown, names] if style is STYLES[0] and shown != names else [names]

    def hide(self, stand_ins: Sequence[str]) -> str:
        text = self.words[0]
        for name, words in zip(stand_ins, self.words[1:], strict=True):
            spaced = f"{' ' * text[-1:].isalnum()}{name}{' ' * words[:1].isalnum()}"
            text += spaced + words if name else words
        return text.strip()

    def revealed(self, message: str, stand_ins: Sequence[str]) -> str:
        """A message that quotes the hidden sentence, in the user's own words."""
        for name, kept in zip(stand_ins, self.kept, strict=True):
            message = message.replace(name, kept)
        return message

    def restore(
        self, translation: str, stand_ins: Sequence[str], recase: Callable[[str], str] = str
    ) -> str | None:
        """Put the kept parts back. None if a stand-in is lost, repeated or moved out of place."""
        if not stand_ins:
            return recase(translation)
        names = map(re.escape, sorted(stand_ins, key=len, reverse=True))
        parts = re.split(f"({'|'.join(names)})", translation)
        words, order = list(map(recase, parts[::2])), [stand_ins.index(one) for one in parts[1::2]]
        tags = [index for index in order if has_tag(self.kept[index])]
        # Formats such as %s are filled in by position, so their order is their meaning.
        formats = [index for index in order if re.match(r"%(?!\(|\d+\$)|\{\}", self.kept[index])]
        reordered = tags != sorted(tags) or formats != sorted(formats)
        if reordered or sorted(order) != list(range(len(stand_ins))):
            return None
        for at, (first, second) in enumerate(pairwise(order), start=1):
            paired = second == first + 1 and first in tags and second in tags
            if paired and has_letters(self.words[second]) and not has_letters(words[at]):
                return None
        # Take back the spaces that `hide` put in, and a hyphen that ties a word to its own tag.
        for at, index in enumerate(order):
            joint = f"{whitespace}\xa0{'-–' if index in tags else ''}"
            if self.words[index][-1:].isalnum():
                words[at] = words[at].rstrip(joint)
            if self.words[index + 1][:1].isalnum():
                words[at + 1] = words[at + 1].lstrip(joint)
        return interleave(words, [self.kept[index] for index in order])


def interleave(words: Sequence[str], kept: Sequence[str]) -> str:
    return "".join(first + second for first, second in zip(words, [*kept, ""], strict=True))


def respaced(original: str, text: str) -> str:
    """`text`, within the same white space as `original`."""
    start, end = len(original) - len(original.lstrip()), len(original.rstrip())
    return original[:start] + text + original[end:] if start < end else original
