"""The released forms of results and options, and a comparison that allows for more fields."""

import csv

import pytest

NOTES = " truncated warnings"
FIELDS = {
    "Classification": "label score scores labels value" + NOTES,
    "Tagging": "entities" + NOTES,
    "Entity": "label text start end score",
    "Answer": "answer start end score candidates" + NOTES,
    "Span": "answer start end score",
    "Filling": "masks" + NOTES,
    "Candidate": "token score id",
    "Generation": "text score finish_reason" + NOTES,
    "Embedding": "vector" + NOTES,
    "Alignment": "source target source_index target_index weight",
    "Training": "folder task start weights steps seconds data settings scores history",
}
FLAGS = {
    ("source", None): "--from",
    ("target", None): "--to",
    ("whole", False): "--lines",
    ("allow_no_answer", False): "--always-answer",
    ("split_sentences", True): "--split",
    ("split_sentences", False): "--no-split",
}


def released(result):
    """The fields that a result had at this release, as plain data."""
    if isinstance(result, list):
        return [released(one) for one in result]
    names = FIELDS.get(type(result).__name__)
    return {name: released(getattr(result, name)) for name in names.split()} if names else result


def assert_holds(actual, expected):
    """Equal, but for the last digits of numbers and for any further keys."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(actual[name], value)
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        for pair in zip(actual, expected, strict=True):
            assert_holds(*pair)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-4, abs=1e-4)
    else:
        assert actual == expected


def flags(**options):
    """Python's keywords as the command spells them."""
    words = []
    for name, value in options.items():
        switch = value if isinstance(value, bool) else None
        usual = ("--no-" if value is False else "--") + name.replace("_", "-")
        flag = FLAGS.get((name, switch), usual)
        for one in value if isinstance(value, list) else [value]:
            words += [flag, str(one)] if switch is None else [flag]
    return words


def write_table(path, rows, delimiter=",", encoding="utf-8"):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def write_workbook(path, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path
