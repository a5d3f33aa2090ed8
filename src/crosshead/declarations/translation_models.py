"""Which published model translates each pair of languages."""

from collections.abc import Mapping
from typing import Any

from ..errors import OptionError
from ..text.languages import ENGLISH, language
from .declaration import Defaults

T5_SMALL = "google-t5/t5-small"
T5_TARGETS = ("de", "fr", "ro")
M2M100 = "facebook/m2m100_418M"
OPUS = "Helsinki-NLP/opus-mt-"

# OPUS-MT is named SOURCE-TARGET, but for these. With None it has no model or, for Japanese and
# Korean, only one that is reported to be broken.
FROM_ENGLISH = {
    **{code: f"tc-big-en-{code}" for code in ("lt", "lv", "pt", "tr")},
    **dict.fromkeys(("hr", "sr"), "tc-base-en-sh"),
    **dict.fromkeys(("bn", "fa", "ja", "ko", "sl", "th")),
    "no": "tc-big-en-gmq",
    "pl": "en-zlw",
}
INTO_ENGLISH = {
    **{code: f"tc-big-{code}-en" for code in ("el", "he", "lt")},
    **dict.fromkeys(("pt", "ro"), "ROMANCE-en"),
    **dict.fromkeys(("hr", "sl", "sr"), "tc-big-zls-en"),
    **dict.fromkeys(("fa", "sw")),
    "no": "tc-big-gmq-en",
}


def default_translators(options: Mapping[str, Any]) -> Defaults:
    """The models for the pair that the options name, best first."""
    start, end = (language(options.get(side) or "en") for side in ("source", "target"))
    has_t5 = start == ENGLISH and end.code in T5_TARGETS
    # With no target, each call may name its own. A prefix is an instruction that only T5 reads.
    if (start == ENGLISH and not options.get("target")) or (has_t5 and options.get("prefix")):
        return Defaults((T5_SMALL,))
    if start == end:
        raise OptionError(
            "The text is taken to be in {} already. Name its language with {source}.", start
        )
    opus: str | None = f"{start.code}-{end.code}"
    if start == ENGLISH:
        opus = FROM_ENGLISH.get(end.code, opus)
    elif end == ENGLISH:
        opus = INTO_ENGLISH.get(start.code, opus)
    names = [OPUS + opus] if opus else []
    if has_t5:
        names.append(T5_SMALL)
    elif start.in_m2m100 and end.in_m2m100:
        names.append(M2M100)
    return Defaults(names, f"{start} to {end}")
