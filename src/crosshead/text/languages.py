"""The ways in which people and checkpoints name a language."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import CrossheadError, logger


class Language(NamedTuple):
    code: str  # as in the names of OPUS-MT models
    name: str  # as in T5's prompts; empty if we do not know the language
    long_codes: tuple[str, ...] = ()  # as in Marian's >>id<< tokens

    def __str__(self) -> str:
        return self.name or self.code


TABLE = """
af Afrikaans afr; ar Arabic ara arb; bg Bulgarian bul; bn Bengali ben; ca Catalan cat; cs Czech ces;
cy Welsh cym; da Danish dan; de German deu; el Greek ell; en English eng; eo Esperanto epo;
es Spanish spa; et Estonian est; eu Basque eus; fa Persian pes fas; fi Finnish fin; fr French fra;
ga Irish gle; gl Galician glg; he Hebrew heb; hi Hindi hin; hr Croatian hrv; hu Hungarian hun;
hy Armenian hye; id Indonesian ind; is Icelandic isl; it Italian ita; ja Japanese jpn;
ko Korean kor; lt Lithuanian lit; lv Latvian lav lvs; mk Macedonian mkd; ml Malayalam mal;
mr Marathi mar; mt Maltese mlt; nl Dutch nld; no Norwegian nob nor; pl Polish pol;
pt Portuguese por; ro Romanian ron; ru Russian rus; sk Slovak slk; sl Slovenian slv;
sq Albanian sqi als; sr Serbian srp_Cyrl srp; sv Swedish swe; sw Swahili swh swa; th Thai tha;
tl Tagalog tgl; tr Turkish tur; uk Ukrainian ukr; ur Urdu urd; vi Vietnamese vie;
zh Chinese cmn_Hans zho
"""
KNOWN = {
    spelling.lower(): Language(code, name, tuple(long_codes))
    for code, name, *long_codes in map(str.split, TABLE.split(";"))
    for spelling in (code, name, *long_codes)
}


def language(spelling: object) -> Language:
    """The language named by "de", "DE", "deu" or "German". Any other code is taken as it is."""
    if not isinstance(spelling, str) or not re.fullmatch(r"[A-Za-z][A-Za-z_+-]{1,79}", spelling):
        raise CrossheadError(f"{spelling!r} is not a language. Give a code such as de, or a name.")
    return KNOWN.get(spelling.lower()) or Language(spelling, "")


ENGLISH = language("en")


def with_file_languages(options: Mapping[str, Any], source: Path, target: Path) -> dict[str, Any]:
    """Files such as test.en and test.de name their languages, unless the options already do."""
    completed = dict(options)
    for option, path in (("source", source), ("target", target)):
        if not options.get(option) and path.suffix[1:].lower() in KNOWN:
            completed[option] = path.suffix[1:]
            logger.info("Taking %s to be in %s.", path, KNOWN[path.suffix[1:].lower()])
    return completed
