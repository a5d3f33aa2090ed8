"""Guesses the next few tokens, so that one pass of the model can confirm them all.

A reply that corrects, quotes or extracts repeats runs of its prompt. What followed the latest
tokens there is a good guess at what follows them now.
"""

from .options import Ids, Request

LONGEST_MATCH = 12  # tokens; past this, a match is no surer
PLACES = 8  # of a pair of tokens, the latest that are compared


class Drafter:
    """Drafts for one request. A wrong guess costs a little time, and changes nothing."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._places: dict[Ids, list[int]] = {}  # for a pair of tokens, where those after it are
        self._indexed = 2

    def draft(self, tokens: Ids, most: int) -> Ids:
        """At most this many tokens to follow those written, and fewer the less sure it is."""
        request = self._request
        most = min(most, request.options.max_new_tokens - len(tokens) - 1)
        if most <= 0:
            return ()
        if request.constraint and (forced := request.constraint.forced(tokens)):
            return tuple(forced[:most])
        text = request.prompt + tokens
        for place in range(self._indexed, len(text)):
            self._places.setdefault(text[place - 2 : place], []).append(place)
        self._indexed = max(self._indexed, len(text))
        places = self._places.get(text[-2:], [])[-PLACES:]
        length, place = max(((matching(text, place), place) for place in places), default=(0, 0))
        return text[place : place + min(most, length)]


def matching(text: Ids, place: int) -> int:
    """How many of the text's last tokens also stand before this place."""
    most = min(LONGEST_MATCH, place)
    return next((n for n in range(2, most) if text[place - n - 1] != text[-n - 1]), most)
