"""Subtitles: SubRip (.srt) and WebVTT (.vtt).

pysubs2 reads the timings. Its writer would drop ids, cue settings and NOTE and STYLE blocks, so
only the lines of text are written anew.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from pathlib import Path

from pysubs2.formats.subrip import SubripFormat
from pysubs2.formats.webvtt import WebVTTFormat

from ..errors import CrossheadError
from .document import Edit, TextDocument, line_starts
from .passage import Kind, Mark, Passage, Piece
from .sharing import shared

LONGEST_PAUSE = 2000  # milliseconds between two cues of one sentence
MOST_LINES = 8  # of one passage, since automatic captions have no full stops

TAG = re.compile(r"(</?[A-Za-z\d][^<>]{0,200}>|\{\\[^{}]{0,200}\})")
VOICE = re.compile(r"<v[ .][^<>]*>")
TURN = r"[-–—](?!\d)|>>|&gt;&gt;|[♪♫]|[A-Z][A-Z\d .']{1,30}:(?=\s)"  # a dash, or a speaker's name
LEAD = re.compile(rf"(?:\s|\.\.\.|…|{TAG.pattern}|{TURN})*")
PLAIN_LEAD = re.compile(rf"(?:\s|{VOICE.pattern}|\{{\\an?\d+\}}|{TURN})*")
SENTENCE_END = re.compile(r"(?:[.!?…。！？؟।]['\"’”»]?|[])♪♫])$")


@dataclass(eq=False)
class Cue:
    """Its times in milliseconds, and its lines of text."""

    start: int
    end: int
    lines: list["Line"] = field(default_factory=list)


@dataclass(eq=False)
class Line:
    """A line of a cue: its words, between a `lead` and a `tail` of markup that stay in place."""

    cue: Cue
    number: int
    lead: str
    words: str
    tail: str

    @property
    def text(self) -> str:
        """The words without tags."""
        return TAG.sub("", self.words).strip()

    @property
    def is_balanced(self) -> bool:
        """Whether the tags among its words are pairs, which can move to another cue together."""
        depths = list(accumulate(-1 if tag[1] == "/" else 1 for tag in TAG.findall(self.words)))
        return not depths or min(depths) == depths[-1] == 0


class Subtitles(TextDocument):
    """Translates whole sentences, and shares each among the lines and cues that it came from."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__(path, encoding)
        self._is_webvtt = self.source.lstrip().startswith("WEBVTT")
        self._lines = self.source.split("\n")
        self._cues = list(self._read_cues())
        if not self._cues:
            raise CrossheadError(f"{self.name} has no cues, so it is not SubRip or WebVTT.")
        self._groups: list[list[Line]] = []
        for line in (line for cue in self._cues for line in cue.lines):
            if self._groups and continues(self._groups[-1], line):
                self._groups[-1].append(line)
            else:
                self._groups.append([line])
        self.passages = [
            Passage(self._pieces(lines), f"line {lines[0].number}") for lines in self._groups
        ]

    def _read_cues(self) -> Iterator[Cue]:
        cues = {at: cue for at in range(len(self._lines)) if (cue := self._timing(at))}
        for (at, cue), end in zip(cues.items(), [*list(cues)[1:], len(self._lines)], strict=False):
            filled = [one for one in range(at + 1, end) if self._lines[one].strip()]
            if self._is_webvtt:  # an id, a NOTE or a STYLE block may follow an empty line
                stop = next((one for one in range(at, end) if not self._lines[one]), end)
                filled = [one for one in filled if one < stop]
            if filled and end < len(self._lines) and self._lines[filled[-1]].strip().isdecimal():
                filled.pop()  # the next cue's number
            cue.lines = [split_line(cue, one + 1, self._lines[one]) for one in filled]
            yield cue

    def _timing(self, at: int) -> Cue | None:
        line, format = self._lines[at], WebVTTFormat if self._is_webvtt else SubripFormat
        if not re.match(r"\s*\d+:\d[\d:.,]*\s*-+>", line):
            return None
        if len(stamps := format.TIMESTAMP.findall(line)) != 2:
            example = "00:01:02.500" if self._is_webvtt else "00:01:02,500"
            raise self.fault(at + 1, f"a timing needs two times such as {example}. Mend it.")
        start, end = map(format.timestamp_to_ms, stamps)
        return Cue(start, end)

    def _pieces(self, lines: list[Line]) -> Iterator[Piece]:
        for line in lines:
            yield "" if line is lines[0] else " "
            is_balanced = line.is_balanced
            for at, part in enumerate(TAG.split(line.words)):
                if at % 2 == 0:
                    yield html.unescape(part) if self._is_webvtt else part
                else:
                    kind = Kind.CLOSE if part[1] == "/" else Kind.OPEN
                    yield Mark(kind if is_balanced else Kind.EMPTY, part)

    def edits(self) -> Iterator[Edit]:
        starts = line_starts(self.source)
        for passage, lines in zip(self.passages, self._groups, strict=True):
            if not passage.changed:
                continue
            lengths = [len(TAG.sub("<1>", line.words)) for line in lines]  # as with stand-ins
            parts = shared(" ".join(passage.translation.split()), lengths)
            words = dict(zip(lines, parts, strict=True))
            shown = ""
            for _, group in groupby(lines, lambda line: line.cue):
                own = list(group)
                # If the words ran out, the last of them stay on the screen.
                shown = words[own[0]] = words[own[0]] or shown
                text = ""
                for line in own:
                    text += "\n" if text and words[line] else ""  # an empty line would end the cue
                    text += line.lead + self._written(passage, words[line]) + line.tail
                last = own[-1].number - 1
                yield Edit(starts[own[0].number - 1], starts[last] + len(self._lines[last]), text)

    def _written(self, passage: Passage, part: str) -> str:
        def escaped(text: str) -> str:  # SubRip has no escapes, and an arrow makes a timing
            return html.escape(text, quote=False) if self._is_webvtt else text.replace("-->", "→")

        pieces = passage.pieces(part)
        return "".join(escaped(one) if isinstance(one, str) else one.source for one in pieces)


def split_line(cue: Cue, number: int, line: str) -> Line:
    """Tags go in the lead and the tail, unless they pair with others among the words."""
    lead = found[0] if (found := LEAD.match(line)) else ""
    parts = TAG.split(line[len(lead) :])
    while len(parts) > 1 and not parts[-1].strip(" \t♪♫"):
        del parts[-2:]
    words = "".join(parts).rstrip(" \t♪♫")
    if TAG.search(words):
        lead = found[0] if (found := PLAIN_LEAD.match(line)) else ""
        words = line[len(lead) :].rstrip().removesuffix("</v>")
    return Line(cue, number, lead, words, line[len(lead) + len(words) :])


def continues(lines: list[Line], line: Line) -> bool:
    """Whether a line goes on with the sentence of the lines before it."""
    last, text = lines[-1], line.text
    voices = VOICE.findall(line.lead)
    if not (last.text and text) or len(lines) == MOST_LINES or text[0] in "[(":
        return False
    if re.search(TURN, TAG.sub("", line.lead)) or voices not in ([], VOICE.findall(lines[0].lead)):
        return False
    if not last.cue.start <= line.cue.start <= last.cue.end + LONGEST_PAUSE:
        return False
    if line.cue is not lines[0].cue and not all(one.is_balanced for one in [*lines, line]):
        return False
    trails_off = last.text.endswith(("...", "…")) and text[0].islower()
    return trails_off or not SENTENCE_END.search(last.text + TAG.sub("", last.tail).strip())
