"""Each language's plural forms, as gettext's catalogues state them."""

import gettext
import re
from typing import NamedTuple

SLAVIC_FEW = "n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20)"
RULES = {
    "id ja km ko lo ms my th vi zh": (1, "0"),
    "af az bg ca da de el en eo es et eu fi fo gl he hu it ka kk ml mr nb nl nn no pt sq sv sw ta "
    "te tr ur": (2, "(n != 1)"),
    "am bn fa fil fr hi hy oc pt_BR tl": (2, "(n > 1)"),
    "is mk": (2, "(n%10!=1 || n%100==11)"),
    "be bs hr ru sr uk": (3, f"(n%10==1 && n%100!=11 ? 0 : {SLAVIC_FEW} ? 1 : 2)"),
    "pl": (3, f"(n==1 ? 0 : {SLAVIC_FEW} ? 1 : 2)"),
    "cs sk": (3, "(n==1 ? 0 : n>=2 && n<=4 ? 1 : 2)"),
    "ga": (3, "(n==1 ? 0 : n==2 ? 1 : 2)"),
    "lt": (3, "(n%10==1 && n%100!=11 ? 0 : n%10>=2 && (n%100<10 || n%100>=20) ? 1 : 2)"),
    "lv": (3, "(n%10==1 && n%100!=11 ? 0 : n != 0 ? 1 : 2)"),
    "ro": (3, "(n==1 ? 0 : n==0 || (n%100>0 && n%100<20) ? 1 : 2)"),
    "sl": (4, "(n%100==1 ? 0 : n%100==2 ? 1 : n%100==3 || n%100==4 ? 2 : 3)"),
    "mt": (4, "(n==1 ? 0 : n==0 || (n%100>1 && n%100<11) ? 1 : n%100>10 && n%100<20 ? 2 : 3)"),
    "cy": (6, "(n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n==3 ? 3 : n==6 ? 4 : 5)"),
    "ar": (6, "(n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5)"),
}


class PluralForms(NamedTuple):
    """How many forms there are, and the C expression in `n` that chooses one."""

    number: int
    expression: str

    def __str__(self) -> str:
        return f"nplurals={self.number}; plural={self.expression};"

    def choices(self) -> list[int]:
        """The form for each number from 0 to 199."""
        return list(map(gettext.c2py(self.expression), range(200)))


BY_LANGUAGE = {code: PluralForms(*rule) for codes, rule in RULES.items() for code in codes.split()}


def stated_forms(field: str) -> PluralForms | None:
    """The forms in a header's Plural-Forms. None for a template's blanks, or anything invalid."""
    if not (found := re.fullmatch(r"nplurals *= *([1-9]) *; *plural *=([^;]+);?", field)):
        return None
    forms = PluralForms(int(found[1]), found[2].strip())
    try:
        return forms if set(forms.choices()) <= set(range(forms.number)) else None
    except (ValueError, ZeroDivisionError):
        return None
