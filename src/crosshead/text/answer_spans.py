"""Moves the ends of an answer so that it cuts no number, bracket or quotation in half."""

import re

REACH = 60  # characters that an answer may grow by, at each end
CURRENCIES = "$¢£¥€₹₽₩₪₺₫₱₿"
MONEY = rf"(?:[A-Z]{{0,2}}\$|[{CURRENCIES}])"
# A hyphen after a word, a number or a unit joins or makes a range, and so is no sign.
SIGN = rf"(?:(?<![\w%°)\]{CURRENCIES}+–-])[-+–]|(?<!\d)[−±])"
NUMBER = re.compile(
    rf"""(?P<sign>{SIGN})?
    (?:{MONEY}[-−]?|(?<!\d)(?<!\d\s){MONEY}[ \xa0])?
    (?:\d{{1,3}}(?:[ \xa0\u202f'’]\d{{3}})+(?!\d)|\d+|(?<![\w.])\.\d+)(?:[.,:/]\d+)*
    (?:[ \xa0\u202f]?(?:[%‰]|[{CURRENCIES}](?!\s?\d)|°[CF]\b)|°)?""",
    re.VERBOSE,
)
RANGE_START = re.compile(r"\d[%°]? $")  # as in 10 -20
CLOSERS = {"(": ")", "[": "]", "{": "}", "“": "”", "«": "»", "（": "）", "「": "」", "„": "“"}
CLOSERS |= {"‘": "’", '"': '"', "'": "'"}
OPENERS = {closer: opener for opener, closer in CLOSERS.items() if opener != "„"}
APOSTROPHES = "'’"
# One token may hold a sign and the punctuation after it, as in "%," or ").".
TRAILING = re.compile(r"(?:[,;:]|(?<=[%)\]\"”])\.)$")
LEADING = re.compile(r"[-–—*•,;:.]\s+")  # such as a list's dash


def whole_span(text: str, start: int, end: int) -> tuple[int, int]:
    """The answer at `[start:end]`, without the marks that it would take along by accident."""
    if not any(map(str.isalnum, text[start:end])):
        return start, end
    if leading := LEADING.match(text, start, end):
        start = leading.end()
    end -= bool(TRAILING.search(text, start, end))
    return balanced(text, *with_whole_numbers(text, start, end))


def with_whole_numbers(text: str, start: int, end: int) -> tuple[int, int]:
    for number in NUMBER.finditer(text, max(start - REACH, 0), end + REACH):
        first, last = number.span()
        if number["sign"] in ("-", "–") and is_dash(text, first):
            first += 1
        if first < end and start < last:
            start, end = min(start, first), max(end, last)
    return start, end


def is_dash(text: str, at: int) -> bool:
    """Whether a hyphen before a number is a range's, or a list's as on the lines around it."""
    before = text[max(at - 4 * REACH, 0) : at]
    if RANGE_START.search(before):
        # In a row of signed numbers, such as "-3 -5", the first has a sign too.
        return not re.search(r"[-−+][\d.,]+[%°]? $", before)
    earlier, _, line = before.rpartition("\n")
    neighbours = earlier.split("\n")[-1:] + text[at : at + 4 * REACH].split("\n")[1:2]
    # A column of numbers alone may be signed, but numbers with words after them are items.
    item = re.compile(rf"\s*{text[at]}(?:[^\W\d]|\d+ (?!degrees)[^\W\d]{{3}})")
    return not line.strip() and any(map(item.match, neighbours))


def balanced(text: str, start: int, end: int) -> tuple[int, int]:
    """Drop a lone bracket or quotation mark at the edge. For one further in, take its partner."""
    opened, closed = unpaired(text, start, end)
    for at in reversed(opened):
        if at in (start, end - 1):
            start, end = (start + 1, end) if at == start else (start, end - 1)
        elif (partner := text.find(CLOSERS[text[at]], end, end + REACH)) >= 0:
            end = partner + 1
        elif any(map(str.isalnum, text[start:at])) and text[at] not in APOSTROPHES:
            end = at
    for at in closed:
        if at in (start, end - 1):
            start, end = (start + 1, end) if at == start else (start, end - 1)
        elif (partner := text.rfind(OPENERS[text[at]], max(start - REACH, 0), start)) >= 0:
            start = partner
    part = text[start:end]
    return end - len(part.lstrip()), start + len(part.rstrip())


def unpaired(text: str, start: int, end: int) -> tuple[list[int], list[int]]:
    """Where the span opens something that it does not close, and the reverse."""
    opened: list[int] = []
    closed: list[int] = []
    for at in range(start, end):
        mark, before, after = text[at], text[at - 1 : at], text[at + 1 : at + 2]
        if mark in APOSTROPHES and before.isalnum() and after.isalnum():
            continue
        if opened and mark == CLOSERS[text[opened[-1]]]:
            opened.pop()
        elif mark in "\"'" and (not before.strip() or before in "([:"):
            is_elision = mark == "'" and "'" not in text[at + 1 : end + REACH]  # as in the '90s
            opened += [] if is_elision else [at]
        elif mark in "\"'’":  # with nothing before to open it, it means inches or a possessive
            opening = rf"(?<![^\s(]){OPENERS[mark]}[^{mark}]*$"
            closed += [at] if re.search(opening, text[max(start - REACH, 0) : at]) else []
        elif mark in CLOSERS:
            opened.append(at)
        elif mark in OPENERS:
            closed.append(at)
    return opened, closed
