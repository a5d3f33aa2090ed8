import contextlib
import json
import os
import re
import subprocess
import sys
from dataclasses import asdict

import numpy
import pytest

from crosshead.nn import LanguageModel
from crosshead.progress import progress_bar

from .. import published, tiny


def test_help_does_not_import_pytorch_or_a_document_library():
    arguments = [sys.executable, "-X", "importtime", "-m", "crosshead", "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "translate" in done.stdout
    assert "crosshead.cli" in done.stderr
    for library in ("torch", "docx", "lxml", "markdown_it", "polib", "pypdfium2", "pysubs2"):
        assert f" {library}" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "beginning"),
    [
        (["classify", "A warm, funny film."], "POSITIVE\t0.99"),
        (["tag", "Ada Lovelace lived in London."], "Ada Lovelace (PER)\tLondon (LOC)\n"),
        (["answer", "Where did she live?", "--context", "Ada lived in London."], "London\n"),
        (["fill", "Paris is the [MASK] of France."], "capital (0."),
        (
            ["translate", "The house is small.", "--to", "de", "--from", "en", "--beams", 2],
            "Das Haus ist klein.\n",
        ),
        pytest.param(
            ["classify", "The team won.", "--labels", "sport,politics"],
            "sport\t",
            marks=pytest.mark.large,
        ),
    ],
)
def test_the_default_models(command, arguments, beginning):
    status, output, errors = command(*arguments)
    # The first choice of model may be out of reach, which one line says.
    assert (status, re.sub(r"\A.* takes its place\.\n", "", errors)) == (0, "")
    assert output.startswith(beginning)


def test_json_lines_have_the_librarys_fields_in_input_order(command, classify):
    texts = ["Dreadful, from the first minute to the last.", "", "Lovely."]
    _, output, _ = command("classify", "--json", stdin="\n".join(texts).encode("utf-16"))
    assert list(map(json.loads, output.splitlines())) == list(map(asdict, classify(texts)))


def test_n_lines_in_give_n_lines_out_and_warnings_go_elsewhere(command, tmp_path):
    (tmp_path / "in.txt").write_text("Good morning.\n\n-----\n☆☆☆\nI like 日.\n")
    _, output, errors = command("translate", "--to", "de", "--input", "in.txt")
    assert output.split("\n")[:4] == ["Guten Morgen.", "", "-----", "☆☆☆"]
    assert output.count("\n") == 5
    assert "in.txt, line 5: The model's vocabulary lacks these characters: 日\n" in errors


def test_a_pipe_that_claims_windows_1252_gets_any_text(tmp_path):
    tiny.write(tmp_path, "t5")
    arguments = [
        sys.executable,
        "-m",
        "crosshead",
        "translate",
        "--model",
        tmp_path,
        "--keep",
        ".+",
        "日本語",
    ]
    output = subprocess.check_output(arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert output.decode() == "日本語\n"


def test_long_work_shows_progress_on_a_terminal_even_one_of_no_size(monkeypatch):
    screen, terminal = os.openpty()
    monkeypatch.setattr("crosshead.progress.DELAY_SECONDS", 0)
    with open(terminal, "w") as stream, contextlib.redirect_stderr(stream):
        with progress_bar("classify", 7, None):
            pass
        print("end", flush=True, file=stream)
        assert b"0/7" in os.read(screen, 1000)
    os.close(screen)


def test_a_streamed_generation_is_the_one_that_a_seed_gives(command):
    arguments = ["generate", "Once upon a time", "--model", published.GPT2, "--max-new-tokens", 9]
    arguments += ["--temperature", 0.8, "--top-p", 0.9, "--seed", 3]
    assert command(*arguments)[1] == json.loads(command(*arguments, "--json")[1])["text"] + "\n"


def test_a_file_is_one_document_for_summarize_and_a_context_for_answer(command, tmp_path):
    (tmp_path / "article.txt").write_text("Ada lived in London.\n\nShe wrote programs.\n")
    tiny.write(tmp_path / "model", "t5", LanguageModel)
    arguments = [
        "summarize",
        "--input",
        "article.txt",
        "--model",
        "model",
        "--json",
        "--max-new-tokens",
        2,
    ]
    assert [command(*arguments, *more)[1].count("\n") for more in ([], ["--lines"])] == [1, 3]
    questions = b"Who wrote programs?\nWhere did she live?\n"
    assert command("answer", "--context-file", "article.txt", stdin=questions)[1] == "Ada\nLondon\n"


def test_vectors_go_to_an_array_with_a_row_for_each_line(command, tmp_path):
    (tmp_path / "texts.txt").write_text("One.\n\nThree.\n" * 4)
    command("embed", "--input", "texts.txt", "--output", "vectors.npy")
    lines = command("embed", "--input", "texts.txt", "--json")[1].splitlines()
    assert len(lines) == 12
    assert numpy.load(tmp_path / "vectors.npy").tolist() == [
        json.loads(line)["vector"] for line in lines
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["classify", "Text", "--model", "./absent"], "no folder"),
        (["classify", "Text", "--input", "a.txt"], "not both"),
        (["classify"], "standard input is empty"),
        (["classify", "Text", "--precision", "int3"], "precision is one of"),
        (["classify", "Text", "--output", "a.npy"], "cannot write .npy"),
        (["translate", "Text", "--to", "en"], "--from"),
        (
            ["translate", "Text", "--model", published.T5, "--to", "de", "--keep", "("],
            "regular expressions",
        ),
        (["answer", "Who?"], "--context"),
        (["evaluate", "guess", "a.csv"], "no task 'guess'"),
    ],
)
def test_a_fault_gives_one_line_and_a_failing_status(command, arguments, message):
    status, output, errors = command(*arguments)
    assert (status, output, errors.count("\n")) == (1, "", 0)
    assert message in errors


def test_code_blocks_in_a_marked_up_file_are_left_alone(command, tmp_path):
    code = '<!DOCTYPE html>\n\n```python\nprint("hello world")\n```\n'
    code += "<style>\nbody { color: red }\n</style>\n"
    (tmp_path / "page.md").write_text(f"Good morning.\n{code}")
    assert command("translate", "--model", published.T5, "--to", "de", "--input", "page.md") == (
        0,
        f"Guten Morgen.\n{code}",
        "",
    )


def test_text_that_looks_like_a_table_gets_a_notice(command, tiny_classifier):
    errors = command("classify", "--model", tiny_classifier, stdin=b"id\ttext\n1\tFine.\n")[2]
    assert "--format tsv" in errors
