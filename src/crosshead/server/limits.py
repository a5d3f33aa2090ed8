"""The limits on a request, and the error that refuses one."""

from dataclasses import dataclass

BODY_SECONDS = 30  # to send a request's body, and to leave a reply unread
SENTENCE_BYTES = 32  # a request may have a sentence for each so many of the largest body
QUEUED_BODIES = 8  # the requests in the queue together hold at most so many of the largest body
REPEATS = 8  # likewise for one request's text, times the labels or candidates that each repeat it
MAX_OPTION_CHARACTERS = 1000
PATTERN_BYTES = 2**18  # of a compiled regular expression
PATTERN_SECONDS = 1  # that a request's regular expressions may search for
VIEWS = 2  # in the queue. A view runs in one piece, so it is kept short.
VIEW_TOKENS = 128
VIEW_NEW_TOKENS = 64


@dataclass(frozen=True)
class Limits:
    queue: int = 128
    body_bytes: int = 2**20
    inputs: int = 256
    new_tokens: int = 1024
    beams: int = 8


class RequestError(Exception):
    """Becomes a reply of `{"error": message}`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message


def client_left() -> RequestError:
    return RequestError(499, "The client left.")


def require(condition: object, field: str, problem: str, status: int = 422) -> None:
    if not condition:
        raise RequestError(status, f"{field}: {problem}")
