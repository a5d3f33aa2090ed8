"""The limits on a request, and the error that refuses one."""

from collections.abc import Sized
from dataclasses import dataclass

HEAD_SECONDS, HEAD_BYTES = 10, 2**16  # for a request's line and headers
BODY_SECONDS = 30  # to send a request's body, and to leave a reply unread
SLOW_SECONDS = 2  # that a client may hold up its reply, if its place is wanted or the server stops
SENTENCE_BYTES = 32  # a request may have a sentence for each so many of the largest body
QUEUED_BODIES = 8  # the requests in the queue together hold at most so many of the largest body
REPEATS = 8  # likewise for one request's text, times the labels or candidates that each repeat it
MAX_OPTION_CHARACTERS = 1000
PATTERN_BYTES = 2**18  # of a compiled regular expression
PATTERN_SECONDS = 1  # that a request's regular expressions may search for
VIEWS = 2  # in the queue. A view runs in one piece, so it is kept short.
VIEW_TOKENS = 128
VIEW_NEW_TOKENS = 64
VIEW_OUTPUT_TOKENS = 256  # of an output that is given, and so takes only one pass
VIEW_SENTENCES = 6  # of a translation, where each takes a pass of its own
VIEW_REREAD_TOKENS = 3000  # that a classifier reads to find the words that moved its label
VIEW_EARLIER_CHARACTERS = 400  # of a conversation's turns before its last
MAX_LISTED_TOKENS = 100_000  # in a reply from /tokenize
MAX_TOOLS, MAX_TOOL_CHARACTERS = 128, 100_000
MAX_LOGPROBS = 250_000  # that one reply may come to hold


@dataclass(frozen=True)
class Limits:
    queue: int = 128
    body_bytes: int = 2**20
    inputs: int = 256
    new_tokens: int = 1024
    beams: int = 8

    def check_count(self, inputs: Sized, field: str, hint: str = "") -> None:
        require(inputs, field, "the list is empty.")
        too_many = f"the limit is {self.inputs} a request.{hint}"
        require(len(inputs) <= self.inputs, field, too_many, 413)

    def check_repeats(self, characters: int, field: str, what: str) -> None:
        """Refuse a text that is too long once it has been repeated for each of `what`."""
        most = REPEATS * self.body_bytes
        problem = f"the text times {what} is past {most:,} characters."
        require(characters <= most, field, problem, 413)


class RequestError(Exception):
    """Becomes a reply in its route's protocol. `code` is one of OpenAI's."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(status, message)
        self.status, self.message, self.code = status, message, code


def client_left() -> RequestError:
    return RequestError(499, "The client left.")


def require(condition: object, field: str, problem: str, status: int = 422) -> None:
    if not condition:
        raise RequestError(status, f"{field}: {problem}")
