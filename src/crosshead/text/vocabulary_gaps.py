"""Works round the characters that a model cannot read or write."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from .sentences import Span
from .words import UNSPACED

if TYPE_CHECKING:  # it imports PyTorch, which the readers of documents do without
    from .tokenizer import Tokenizer

# Tokenizers flatten these, which would turn 10⁹ into 109.
RAISED = "²³¹\u2070-\u208e¼-¾\u2150-\u215f"
FIGURES = re.compile(rf"(?<![\w.,])(?:\d+[.,])*\w*[{RAISED}][\w{RAISED}]*")
# The letters that T5 lacks for its languages, each with the spellings that it has a place in.
LETTERS = {
    "de": {
        "Ö": r"(?<![^\W_])(?:[dk]|ff|fen|ft|l(?![tp])|rt|s[eo]|st(?!h)|z|no|hrchen)",
        "Ä": r"(?<![^\W_])(?:b|ch|ff|g|h|l[tp]|m|n|on|p|q|r|s|t|u|x|ck)",
    },
    "fr": {
        "œ": r"(?<=\w)(?:u[rfdvx]|u\b|il|lacan|nix)|(?<=[a-zéà][ '’])(?:u[fv]|il|so|no)",
        "Œ": r"(?<![^\W_])(?:u[fv]|il|dipe)",
        "ë": r"(?<=[aoy])l\b|(?<=[aoy])l(?:le|s)\b|(?<=gu)s?\b",
        "ï": r"(?<=[aou])[a-z]",
        "À": r"(?<![\w ]) |(?<=[.!?:«] ) ",
        "Ç": r"(?<![^\W_])(?:a\b|['’])",
        "Ê": r"(?<![^\W_])t(?:re|es)",
        "Â": r"(?<![^\W_])(?:g[eé]|me|ne)",
        "È": r"(?<![^\W_])(?:re|ve)",
        "Ô": r"(?<![^\W_])te",
    },
    "ro": {
        "Ț": r"(?<![^\W_])(?:ar|ăr|in[eteui]|ig|es[ău]|el|ip|eav)",
        "Ă": r"(?<![^\W_])(?:sta|la|ia|știa|ştia)\b",
        "Ș": r"(?<![^\W_])(?:i\b|t|co|ef|ed|a[snp]|o[fcsa]|u|om|ir|er|an)",
    },
}
JOINERS = ("Mn", "Mc", "Me", "Cf", "Sk")  # accents, and what joins and tints emoji


def is_picture(text: str) -> bool:
    """Whether a text is all emoji, or other such symbols."""
    return all(unicodedata.category(one) in ("So", "Cn", *JOINERS) for one in text)


def unreadable_spans(text: str, unknown: Sequence[str]) -> Iterator[Span]:
    """The figures, words and emoji that would not survive a tokenizer that lacks `unknown`."""
    if text.isascii() and not unknown:
        return
    yield from (found.span() for found in FIGURES.finditer(text))
    done = 0
    for found in re.finditer("|".join(map(re.escape, unknown)), text) if unknown else ():
        (start, end), one = found.span(), found[0]
        if start < done:
            continue
        in_word = not UNSPACED.match(one) and unicodedata.category(one)[0] in "LM"
        belongs = is_in_word if in_word else is_picture
        while start > done and belongs(text[start - 1]):
            start -= 1
        while end < len(text) and belongs(text[end]):
            end += 1
        yield start, (done := end)


def is_in_word(character: str) -> bool:
    joins = character.isalnum() or unicodedata.category(character) in JOINERS
    return joins and not UNSPACED.match(character)


def with_missing_letters(
    tokenizer: "Tokenizer", tokens: Sequence[int], language: str | None
) -> tuple[str, list[str]]:
    """Decode an output, and warn of each unknown token for which the language has no letter."""
    unknown, text = tokenizer.special_id("unk"), tokenizer.decode(tokens)
    warnings: list[str] = []
    for at in reversed([at for at, token in enumerate(tokens[:-1]) if token == unknown]):
        # A decoder may strip a last space, which shows only once something follows it.
        before = tokenizer.decode(tokens[:at])
        stripped = at > 0 and before == tokenizer.decode(tokens[: at - 1]) and bool(before)
        place = len(before) + (stripped and text[len(before) :][:1] == " ")
        fitting = (
            letter
            for letter, context in LETTERS.get(language or "", {}).items()
            if re.compile(context).match(text, place) and unknown in tokenizer.split(letter).ids
        )
        if text.startswith(before) and (letter := next(fitting, None)):
            text = text[:place] + letter + text[place:]
        else:
            after = tokenizer.decode(tokens[at + 1 : at + 4]).strip()
            gap = f"A character that the model cannot write is missing before {after!r}."
            warnings.insert(0, gap)
    return text, warnings
