"""Texts that come as token ids: the model's own, or OpenAI's, which LangChain sends unasked."""

import base64
import hashlib
import os
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...tasks.task import Task
from ...text.tokenizer import Tokens
from ..limits import Limits, RequestError, require

# tiktoken's cache names OpenAI's vocabulary for embeddings, cl100k_base, by a hash of its address.
CACHED_NAME = "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"
CACHED_DIGEST = "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"
COMMONEST = "a, the of to and in is. it?"
SEND_TEXT = "Or send text: in LangChain, give OpenAIEmbeddings check_embedding_ctx_length=False."


def listed(given: Any, field: str, limits: Limits) -> list[Any]:
    """One text or list of ids, or several, as a list."""
    several = [given] if isinstance(given, str) or (given and isinstance(given[0], int)) else given
    limits.check_count(several, field, " LangChain calls that chunk_size." * (field == "input"))
    return several


def checked_ids(task: Task[Any], ids: list[int], field: str, cure: str = "") -> list[int]:
    require(ids, field, "a list of tokens is empty.")
    size = task.checkpoint.config.vocab_size
    problem = f"{task.checkpoint.name} has the tokens from 0 to {size - 1:,}. {cure}"
    require(min(ids) >= 0 and max(ids) < size, field, problem.strip())
    return ids


def own_tokens(task: Task[Any], ids: list[int]) -> Tokens:
    """An embedder's own tokens, without any special ones round them.

    Another vocabulary's would give the vector of other words. So bare ones must show whose they
    are: they must be what their own text is cut into, and hold one of the commonest tokens.
    """
    tokenizer = task.tokenizer
    checked_ids(task, ids, "input", SEND_TEXT)
    frame, opening = tokenizer.frame([]).ids, tokenizer.opening_size()
    inner = ids[opening : len(ids) - len(frame) + opening]
    if frame and tokenizer.frame(inner).ids == ids:
        return Tokens(inner, [])
    is_common = not frame or not set(tokenizer.split(COMMONEST).ids).isdisjoint(ids)
    problem = (
        f"these may not be the tokens of {task.checkpoint.name}. Put its special ones round them."
    )
    is_own = is_common and tokenizer.split(tokenizer.decode(ids)).ids == ids
    require(is_own, "input", f"{problem} {SEND_TEXT}")
    return Tokens(ids, [])


def openai_text(ids: list[int]) -> str:
    """The text of OpenAI's tokens, if tiktoken has left their vocabulary on this machine."""
    folder = os.environ.get("TIKTOKEN_CACHE_DIR") or Path(tempfile.gettempdir(), "data-gym-cache")
    try:
        pieces = openai_vocabulary(Path(folder, CACHED_NAME))
    except (OSError, ValueError):
        problem = "the server lacks the vocabulary of OpenAI's tokens. Give it tiktoken's cache."
        raise RequestError(422, f"input: {problem} {SEND_TEXT}") from None
    known = ids and min(ids) >= 0 and max(ids) < len(pieces)
    require(known, "input", "these are not OpenAI's tokens for text.")
    return b"".join(pieces[one] for one in ids).decode(errors="replace")


@lru_cache(maxsize=1)
def openai_vocabulary(path: Path) -> list[bytes]:
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != CACHED_DIGEST:  # anyone may write to that folder
        raise ValueError(path)
    return [base64.b64decode(line.split()[0]) for line in content.splitlines()]
