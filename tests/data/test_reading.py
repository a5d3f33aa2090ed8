"""However a file was saved or typed, it gives the same texts, or else a message."""

import csv
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from crosshead import CrossheadError
from crosshead.data import text_file
from crosshead.data.columns import Inputs, label_column
from crosshead.data.reading import open_table
from crosshead.declarations.classify import CLASSIFY

TEXTS = ["Good value, and quick", 'She said "café" twice; why?', "Two\nlines of it", "null", "007"]
ROWS = [["id", "text", "label"], *([at, text, "ab"[at % 2]] for at, text in enumerate(TEXTS))]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


def as_csv(rows=ROWS, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def texts(name, content=None, *columns, **options):
        if content is not None:
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        table = open_table(tmp_path / name, expected=columns, **options)
        return list(map(Inputs(table, CLASSIFY.inputs, columns), table.rows))

    return texts


SAVED = {
    "clean.csv": as_csv(),
    "semicolons.CSV": as_csv(delimiter=";"),
    "tabs.csv": as_csv(delimiter="\t", lineterminator="\n"),
    "pipes.csv": as_csv(delimiter="|", quoting=csv.QUOTE_ALL),
    "quoted.tsv": as_csv(delimiter="\t"),
    "stated.csv": "sep=;\r\n" + as_csv(delimiter=";"),
    "bom.csv": as_csv().encode("utf-8-sig"),
    "windows.csv": as_csv().encode("cp1252"),
    "unicode.tsv": as_csv(delimiter="\t").encode("utf-16"),
    "title.csv": "Reviews\n\n" + as_csv(),
    "padded-title.csv": as_csv([["Reviews", "", ""], ["Exported:", "today", ""], [""] * 3, *ROWS]),
    "two-row-header.csv": as_csv([["Key", "Customer", "Ours"], *ROWS]),
    "pasted.csv": f"```csv\n{as_csv()}```\n",
    "empty-rows.csv": as_csv([[], *ROWS[:3], [], [""] * 3, *ROWS[3:], [" "]]),
    "shouting.csv": as_csv([[" ID", "TEXT ", "Label"], *ROWS[1:]]),
    "index.csv": as_csv([["", "text"], *(row[:2] for row in ROWS[1:])]),
    "unknown-names.csv": as_csv([["nr", "Meinung", "Note"], *ROWS[1:]], delimiter=";"),
    "no-header.csv": as_csv(ROWS[1:]),
    "joined.csv": as_csv([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "one-column.csv": as_csv([row[1:2] for row in ROWS]),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "array.jsonl": json.dumps(RECORDS, indent=1),
    "strings.json": json.dumps(TEXTS),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "named-list.json": json.dumps({"name": "my set of texts", "texts": TEXTS}),
    "by-key.json": json.dumps({f"key{at}": text for at, text in enumerate(TEXTS)}),
    "with-columns.json": json.dumps({"columns": ROWS[0], "data": RECORDS}),
    "columns.json": json.dumps({"text": TEXTS, "id": list(range(5))}),
    "pandas.json": json.dumps({"text": dict(enumerate(TEXTS))}),
    "split.json": json.dumps({"columns": ROWS[0], "data": ROWS[1:]}),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_same_texts(read, name):
    assert read(name, SAVED[name]) == TEXTS


def test_parquet_and_a_workbook_with_a_cover_and_a_title(read, tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), tmp_path / "a.parquet")
    workbook = openpyxl.Workbook()
    workbook.active.append(["text"])
    workbook.active.append([12])
    sheet = workbook.create_sheet("Data")
    for row in [["Reviews"], [], *([None, *row] for row in ROWS)]:
        sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert read("a.parquet") == read("a.xlsx") == read("a.xlsx", sheet="data") == TEXTS
    assert read("a.xlsx", sheet="1") == ["12"]
    with pytest.raises(CrossheadError, match="Sheet, Data"):
        read("a.xlsx", sheet="Other")


@settings(max_examples=200)
@given(
    st.lists(st.text(alphabet="ab ,;\t\"\n'|é", max_size=12), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
)
def test_whatever_a_csv_writer_writes_is_read_back(read, texts, delimiter):
    # In a TSV, a cell with both tabs and line breaks can look exactly like several unquoted rows.
    assume(delimiter != "\t" or not any("\t" in text and "\n" in text for text in texts))
    rows = [["id", "text", "label"], *([at, text, "x"] for at, text in enumerate(texts))]
    assert read("a.csv", as_csv(rows, delimiter=delimiter), encoding="utf-8") == texts


def test_cells_stay_the_strings_that_they_are(read):
    cells = ["null", "NA", "None", "007", "1e5", "long, " * 35_000]
    assert read("a.csv", as_csv([["text", "n"], *([cell, 1] for cell in cells)])) == cells


@pytest.mark.parametrize(
    "texts",
    [
        ['"It opens and never closes', "Second row", "Third row"],
        ['"It opens here', "Second row", 'and a later row closes"'],
        ['"All in quotes"', '"Hello" she said', 'a 5" nail'],
    ],
)
def test_quotation_marks_in_an_unquoted_tsv_are_text(read, texts):
    assert read("a.tsv", "text\tlabel\n" + "".join(f"{text}\t1\n" for text in texts)) == texts


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("text\nHello, world\nYes, please\n", ["Hello, world", "Yes, please"]),
        ("Hello, world.\nA fine day.\nSo it is.\n", ["Hello, world.", "A fine day.", "So it is."]),
        ("text\nfirst\n\nthird\n\n", ["first", "", "third"]),
        ("id,text\n1,first\n2,\n3\n", ["first", "", ""]),
        ('id, text\n1, plain\n2, "with, comma"\n', ["plain", "with, comma"]),
        ("text,n\rfirst,1\rsecond,2\r", ["first", "second"]),
        (
            "v1,v2,,\nham,one two three,,\nspam,cut, in, two\nham,a b c,,\nham,d e f,,\n",
            ["one two three", "cut, in, two", "a b c", "d e f"],
        ),
        (
            "Thanks that was all very good,feedback\nWhen do you open then,hours\n",
            ["Thanks that was all very good", "When do you open then"],
        ),
        ("Feedback\nfeedback, please\nNo\n", ["feedback, please", "No"]),
        ('text,n\r"two\nlines",1\rsecond,2\r', ["two\nlines", "second"]),
        ("premise,hypothesis\nA dog runs.,It moves.\n", [("A dog runs.", "It moves.")]),
    ],
)
def test_as_people_type_them(read, content, texts):
    assert read("a.csv", content) == texts


def test_no_header_means_that_every_row_is_data(read):
    assert read("a.csv", "one two three,,\nfour five six,a,b\n", header=False) == [
        "one two three",
        "four five six",
    ]


def test_a_short_row_is_mentioned(read, caplog):
    assert read("a.csv", "id,text,label\n1,Hello there my\n2,fine,a\n")[0] == "Hello there my"
    assert "line 2 has too few cells" in caplog.text


def test_stray_quotes_far_down_a_tsv_swallow_no_row(read):
    texts = ["plain"] * 250 + ['"opens here', "middle", 'ends here"']
    assert read("a.tsv", "text\tn\n" + "\n\n".join(f"{text}\t1" for text in texts)) == texts
    assert read("b.tsv", 'text\tn\n"two\nlines"\t1\na 5" nail\t2\n') == ["two\nlines", 'a 5" nail']


def test_nanoseconds_and_not_a_number(read, tmp_path):
    times = pyarrow.array([1], pyarrow.timestamp("ns"))
    pyarrow.parquet.write_table(pyarrow.table({"text": ["a"], "at": times}), tmp_path / "a.parquet")
    assert read("a.parquet") + read("a.jsonl", '{"text": NaN}') == ["a", ""]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("# Sentence One\n1\tHello\tO\n\n1\tGood\tO\n2\tday\tO", ["Hello", "Good day"]),
        ("It PRP O\n\n1 CD O\n2 CD O\n#a=b NN O", ["It", "1 2 #a=b"]),
    ],
)
def test_conll_numbering_is_judged_for_the_whole_file(read, content, words):
    assert read("a.conll", content) == words


def test_lines_end_only_at_a_line_feed(read):
    assert read("a.txt", "one\rstill one\r\n\ntwo\u2028still two") == [
        "one\rstill one",
        "",
        "two\u2028still two",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("size", range(200, 206))
def test_a_sample_that_ends_inside_a_character(read, monkeypatch, encoding, size):
    monkeypatch.setattr(text_file, "SAMPLE_BYTES", size)
    assert read("a.txt", ("日本語 😀 é\n" * 50).encode(encoding)) == ["日本語 😀 é"] * 50


@settings(max_examples=200)
@given(
    st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff"), min_size=1)
)
def test_utf_8_is_never_taken_for_something_else(read, text):
    assert read("a.txt", f"Odd {text}") == [f"Odd {text}"]


def test_another_encoding_by_name(read):
    with pytest.raises(CrossheadError, match="encoding="):
        read("a.txt", "Привет, мир".encode("cp1251"))
    assert read("a.txt", "Привет, мир".encode("cp1251"), encoding="cp1251") == ["Привет, мир"]


def test_columns_by_name_or_number_are_joined(read):
    content = "Title,Body\nA good title here,A good body here\n"
    assert read("a.csv", content, "title", "2") == ["A good title here A good body here"]


def test_the_label_column_is_the_one_that_repeats(tmp_path):
    (tmp_path / "a.tsv").write_text(
        "".join(f"A sentence about {at}.\t{at % 2}\tid{at}\n" for at in range(9))
    )
    assert label_column(open_table(tmp_path / "a.tsv"), None, ["1"]) == "2"


def test_conll_is_read_as_meant(tmp_path):
    lines = [
        "-DOCSTART- -X- O",
        "",
        "Ada NNP I-PER",
        "# SYM O",
        "#tag NN O",
        " \t",
        "\u200b X O",
        "= X O",
    ]
    (tmp_path / "a.conll").write_text("\r\n".join(lines))
    first, second = (row.cells for row in open_table(tmp_path / "a.conll").rows)
    assert (first["tokens"], first["tags"]) == (["Ada", "#", "#tag"], ["I-PER", "O", "O"])
    assert second["tokens"] == ["\u200b", "="]


def test_conllu_leaves_out_comments_ranges_and_empty_nodes(tmp_path):
    words = [("1-2", "don't", "_"), ("1", "do", "AUX"), ("2", "n't", "PART"), ("2.1", "go", "VERB")]
    lines = ["\t".join([at, word, "_", tag, *"______"]) for at, word, tag in words]
    (tmp_path / "a.conllu").write_text("\n".join(["# newdoc", "# text = don't", *lines]))
    (row,) = open_table(tmp_path / "a.conllu").rows
    assert (row.cells["tokens"], row.cells["upos"]) == (["do", "n't"], ["AUX", "PART"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", None, "a.csv cannot be read"),
        ("a.xlsx", None, "a.xlsx cannot be read"),
        ("a.pdf", "%PDF-1.4", "not plain text"),
        ("a.txt", "", "a.txt is empty"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.json", "[]", "no rows"),
        ("a.txt", bytes(range(256)) * 9, "binary|not text"),
        ("a.txt", "fine\nbro\0ken", "line 2: this is not text"),
        ("a.xlsx", "text\nrenamed\n", "cannot be read as a workbook"),
        ("a.parquet", "text\nrenamed\n", "cannot be read as Parquet"),
        ("a.csv", "text,label\nfine,a\none, too many,a\n", "line 3: 3 cells"),
        ("a.csv", 'text,label\n"never closed,a\nfine,b\n', "line 2: a quotation mark"),
        (
            "a.csv",
            "x,y\nsome long words,other long words\n",
            r"column=: x \('some long words'\), y",
        ),
        ("a.csv", "review,address\nGood,Long Lane near the old mill\n", "column=: review"),
        ("a.txt", "fine\n日本語".encode() + b"\x81\n", "line 2: this is not text in utf-8"),
        ("a.jsonl", '{"text": "a"}\n{"text": }\n', "line 2: not valid JSON"),
        ("a.json", '[\n{"text": "a"},\n]', "line [23]: not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n{"text": ["b"]}\n', "line 2: text holds a list"),
        pytest.param("a.json", "[" * 100_000, "nested too deeply", id="deep"),
        ("a.conll", "Ada B-PER\nLovelace\n", "line 2: 1 columns"),
    ],
)
def test_a_fault_is_named_with_its_place(read, name, content, message):
    with pytest.raises(CrossheadError, match=message):
        read(name, content)
