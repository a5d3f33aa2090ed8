"""Single tokens, as a vocabulary spells them and as the bytes that they stand for."""

import re
from functools import lru_cache

from .tokenizer import Tokenizer

# A byte-level vocabulary spells a printable byte as itself, and the others from U+0100 on.
PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTES = dict(enumerate(sorted(set(range(256)) - set(PRINTABLE)), 256))
BYTE_LETTERS = frozenset(map(chr, [*PRINTABLE, *BYTES]))


@lru_cache(maxsize=8)
def spellings(tokenizer: Tokenizer) -> dict[int, str]:
    return {index: token for token, index in tokenizer.vocabulary().items()}


def token_bytes(tokenizer: Tokenizer, token: int) -> bytes:
    """A token's UTF-8, which may be only a part of a character."""
    spelled = spellings(tokenizer).get(token, "")
    if tokenizer.keeps_spaces:  # an added token, though, is spelled in plain text
        is_in_bytes = BYTE_LETTERS.issuperset(spelled)
        return spelled.translate(BYTES).encode("latin-1") if is_in_bytes else spelled.encode()
    if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", spelled):
        return bytes.fromhex(byte[1])
    return spelled.replace("▁", " ").encode()
