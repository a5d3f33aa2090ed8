"""Tells the line breaks of a list or a table from those of hard-wrapped prose."""

import re
from collections.abc import Iterator
from itertools import pairwise

Span = tuple[int, int]

LINE = re.compile(r"[^\n\r\v\f\x85\u2028\u2029]+")
ONE_BREAK = ("\n", "\r\n", "\r")
# Cells are parted by tabs, bullets, bars, or the spaces that line up columns.
CELL = re.compile(r"[^\s•◦▪‣|](?: {0,2}(?:[^\s•◦▪‣|]|[\xa0\u2000-\u200a\u202f\u3000]))*+")
MARKER = re.compile(r"(?:[-*+–—·#]{1,6}|\(?(?:\d{1,3}|[a-z])[.)])\s|[•◦▪‣|]")
SENTENCE_END = re.compile(r"(?:[^\W\d_]{3}|\d)[)\"'”’]*[.!?。][)\"'”’]*(?:\s|$)")
WORD = re.compile(r"[^\W\d_][\w'’-]*")
# The small words within names, which do not make a line prose.
PARTICLES = {"of", "the", "and", "upon", "de", "del", "della", "di", "da", "do", "dos", "du", "des"}
PARTICLES |= {"la", "le", "van", "von", "der", "den", "ten", "am", "bin", "ibn", "al", "el", "y"}
NARROWEST_PAGE = 45  # characters. A line as long as this may be wrapped whatever it holds.
LONGEST_ITEM = 3  # words, where there are no capitals to tell a name from a phrase


def blocks(text: str) -> Iterator[Span]:
    """The parts of a text that no name runs across: paragraphs, a list's items, a table's cells."""
    block: Span | None = None
    for run in runs(text):
        wraps = wrapped([text[start:end].strip() for start, end in run])
        for (start, end), goes_on in zip(run, [False, *wraps], strict=True):
            for cell in CELL.finditer(text, start, end):
                if block and not goes_on:
                    yield block
                block = block[0] if block and goes_on else cell.start(), cell.end()
                goes_on = False
    if block:
        yield block


def runs(text: str) -> Iterator[list[Span]]:
    """The lines, parted at blank lines, at a list's markers and round a table's rows."""
    run: list[Span] = []
    last = ""
    for found in LINE.finditer(text):
        if not (line := found[0].strip()):
            continue
        touches = run and text[run[-1][1] : found.start()] in ONE_BREAK
        if run and (not touches or MARKER.match(line) or "\t" in last + line):
            yield run
            run = []
        run.append(found.span())
        last = line
    if run:
        yield run


def wrapped(lines: list[str]) -> list[bool]:
    """For each line but the last, whether its sentence may run on into the next."""
    whole = " ".join(lines)
    has_case = whole not in (whole.lower(), whole.upper())
    if is_filled(lines) and SENTENCE_END.search(whole) and is_prose(whole, has_case):
        return [not line.endswith(":") for line in lines[:-1]]
    found, runs_on = [], len(lines) == 2
    for line, following in reversed(list(pairwise(lines))):
        # The lines of a list under a heading never come to the end of a sentence.
        runs_on = is_prose(line, has_case) and (runs_on or bool(SENTENCE_END.search(following)))
        runs_on |= len(line) >= NARROWEST_PAGE or (has_case and following[0].islower())
        found.append(runs_on)
    return found[::-1]


def is_filled(lines: list[str]) -> bool:
    """Whether each line ends because the next word would not have fitted on it."""
    width = max(map(len, lines))
    reaches = (len(line) + 1 + len(after.split()[0]) for line, after in pairwise(lines))
    return all(reach > 0.9 * width for reach in reaches)


def is_prose(line: str, has_case: bool) -> bool:
    words = WORD.findall(line)
    if line.endswith(":"):
        return False
    if not has_case:
        return len(words) > LONGEST_ITEM
    return any(word.islower() and word not in PARTICLES for word in words)
