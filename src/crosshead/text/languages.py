"""The ways in which people and checkpoints name a language."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import CrossheadError, logger

# In the order of M2M100's tokens for them.
HUNDRED_LANGUAGES = """af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr
    fy ga gd gl gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk
    ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn
    tr uk ur uz vi wo xh yi yo zh zu"""


@dataclass(frozen=True)
class Language:
    """Two are equal whatever their regions and scripts."""

    code: str  # as in the names of OPUS-MT models
    name: str  # as in T5's prompts; empty if we do not know the language
    long_codes: tuple[str, ...] = ()  # as in Marian's >>id<< tokens
    region: str = field(default="", compare=False)
    script: str = field(default="", compare=False)

    def __str__(self) -> str:
        return self.name or self.code

    @property
    def in_m2m100(self) -> bool:
        """Whether that model reads and writes it."""
        return self.code in HUNDRED_LANGUAGES.split()

    @property
    def spellings(self) -> list[str]:
        """How a checkpoint's token may name it, in lower case, the most exact first."""
        codes = self.code, *self.long_codes
        plain = dict.fromkeys(code.partition("_")[0] for code in codes)
        exact = [f"{code}_{tag}" for tag in (self.script, self.region) if tag for code in plain]
        brazilian = ["pob"] if (self.code, self.region) == ("pt", "BR") else []
        return [spelling.lower() for spelling in (*exact, *brazilian, *codes)]


TABLE = """
af Afrikaans afr; ar Arabic ara arb; bg Bulgarian bul; bn Bengali ben; ca Catalan cat; cs Czech ces;
cy Welsh cym; da Danish dan; de German deu; el Greek ell; en English eng; eo Esperanto epo;
es Spanish spa; et Estonian est; eu Basque eus; fa Persian pes fas; fi Finnish fin; fr French fra;
ga Irish gle; gl Galician glg; he Hebrew heb; hi Hindi hin; hr Croatian hrv; hu Hungarian hun;
hy Armenian hye; id Indonesian ind; is Icelandic isl; it Italian ita; ja Japanese jpn;
ko Korean kor; lt Lithuanian lit; lv Latvian lav lvs; mk Macedonian mkd; ml Malayalam mal;
mr Marathi mar; mt Maltese mlt; nl Dutch nld; no Norwegian nob nor nb; pl Polish pol;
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
LOCALE = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|\d{3}))?(?:\.utf-?8)?")
TRADITIONAL_REGIONS = ("tw", "hk", "mo")


def language(spelling: object) -> Language:
    """The language named by "de", "DE", "deu", "German", "de-DE" or "zh_Hant".

    Any other code is taken as it is.
    """
    if not isinstance(spelling, str) or not re.fullmatch(r"[A-Za-z][\w.+-]{1,79}", spelling, re.A):
        raise CrossheadError(f"{spelling!r} is not a language. Give a code such as de, or a name.")
    if known := KNOWN.get(spelling.lower()):
        return known
    locale = LOCALE.fullmatch(spelling.lower())
    if not locale or (locale[1] not in KNOWN and locale[1] not in HUNDRED_LANGUAGES.split()):
        return Language(spelling, "")
    code, script, region = locale.groups("")
    base = KNOWN.get(code) or Language(code, "")
    if base.code == "zh" and region in TRADITIONAL_REGIONS:
        script = script or "hant"
    return replace(base, region=region.upper(), script=script.title())


ENGLISH = language("en")


def with_file_languages(options: Mapping[str, Any], source: Path, target: Path) -> dict[str, Any]:
    """Files such as test.en and test.de name their languages, unless the options already do."""
    completed = dict(options)
    for option, path in (("source", source), ("target", target)):
        if not options.get(option) and path.suffix[1:].lower() in KNOWN:
            completed[option] = path.suffix[1:]
            logger.info("Taking %s to be in %s.", path, KNOWN[path.suffix[1:].lower()])
    return completed
