"""What people usually call their columns."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

TEXT = {
    *("text", "texts", "sentence", "sentences", "review", "reviews", "message", "messages"),
    *("content", "body", "comment", "comments", "tweet", "document", "article", "description"),
    *("feedback", "utterance", "prompt", "input", "source", "src", "question", "query", "dialogue"),
}
LABEL = {
    *("label", "labels", "category", "categories", "class", "intent", "sentiment", "target"),
    *("gold label", "label text", "topic", "emotion", "score", "similarity"),
}
PAIRS = [
    ("sentence1", "sentence2"),
    ("sentence 1", "sentence 2"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("text1", "text2"),
    ("text a", "text b"),
    ("text", "text pair"),
    ("query", "passage"),
    ("query", "document"),
]
QUESTION = {"question", "questions", "query"}
CONTEXT = {"context", "passage", "paragraph", "document", "text", "article"}
ANSWER = {"answer", "answers", "label"}
REFERENCE = {"target", "tgt", "translation", "reference", "summary", "highlights", "output"}
REFERENCE |= {"completion"}
WORDS = {"tokens", "words"}
TAGS = {"tags", "ner tags", "labels", "label", "pos tags", "upos"}
SPANS = {"entities", "ents", "spans"}
REVIEW = {"suspicion", "suggested label", "reason", "label next"}  # what `review` adds

ALL = {"id", "title", *TEXT, *LABEL, *CONTEXT, *ANSWER, *REFERENCE, *WORDS, *TAGS}
ALL |= {name for pair in PAIRS for name in pair}


class TaskInputs(NamedTuple):
    """What a task reads, and where it looks for that in a file."""

    text: Collection[str] = ("text",)  # names that decide which column holds the text
    pairs: Sequence[tuple[str, str]] = ()  # if any, an input may be a pair from such columns
    context: Collection[str] = ()  # if any, each text needs a context from such a column
    messages: bool = False  # an input may be a list of messages, or be made from a row by --prompt
    whole: tuple[str, ...] = ()  # endings of the text files that are one input; "" for all


def plain(name: str) -> str:
    """A name without the differences of case and spacing that people do not mean."""
    return re.sub(r"[\s_-]+", " ", name).strip(" :*#").casefold()
