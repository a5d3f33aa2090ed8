"""Single tokens, as a vocabulary spells them and as the bytes that they stand for."""

import re
from functools import cache, lru_cache

from .tokenizer import Tokenizer


@lru_cache(maxsize=8)
def spellings(tokenizer: Tokenizer) -> dict[int, str]:
    return {index: token for token, index in tokenizer.vocabulary().items()}


@cache
def byte_alphabet() -> dict[str, int]:
    """Byte-level BPE writes a visible byte as itself, and the others as the letters from U+0100."""
    hidden = [*range(33), *range(127, 161), 173]
    return {chr(256 + hidden.index(one) if one in hidden else one): one for one in range(256)}


def token_bytes(tokenizer: Tokenizer, token: int) -> bytes:
    """A token's UTF-8, which may be only a part of a character."""
    spelled, alphabet = spellings(tokenizer).get(token, ""), byte_alphabet()
    if tokenizer.keeps_spaces:  # an added token, though, is spelled in plain text
        is_in_bytes = alphabet.keys() >= set(spelled)
        return bytes(map(alphabet.__getitem__, spelled)) if is_in_bytes else spelled.encode()
    if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", spelled):
        return bytes.fromhex(byte[1])
    return spelled.replace("▁", " ").encode()
