import gzip
import io
import json

import pytest

import lte
from lte.data.datafile import Row, agrees, read_rows
from lte.data.text_files import open_text

BIG = "12345678901234567891"
FILES = {
    "jsonl": f'{{"program": "a=1;\\nprint(a+2)", "target": 3}}\n\n'
    f'{{"program": "print({BIG})", "target": {BIG}}}',
    "csv": f'program,target\r\n"a=1;\nprint(a+2)",3\r\nprint({BIG}),{BIG}\r\n,\r\n',
    "semicolons": f"sep=;\nMy programs\n\nid;Target ; Program\n"
    f'1;3;"a=1;\nprint(a+2)"\n2;{BIG};print({BIG})',
    "escaped": f"program\ttarget\na=1;\\nprint(a+2)\t3\nprint({BIG})\t{BIG}",
    "tsv": f'program\ttarget\t\n"a=1;\nprint(a+2)"\t3\t\nprint({BIG})\t{BIG}\t\n',
}


@pytest.mark.parametrize("kind", FILES)
def test_formats(kind):
    rows = [row[1:4] for row in read_rows(io.StringIO(FILES[kind]), kind)]
    assert rows == [("a=1;\nprint(a+2)", "3", None), (f"print({BIG})", BIG, None)]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_decides_its_encoding(tmp_path, encoding):
    text = "print(1)\n".ljust(2 * 65_536 - 1) + "été = 1\n" * 30_000
    (tmp_path / "data").write_text(text, encoding)
    with open_text(str(tmp_path / "data")) as file:
        assert file.read() == text


def test_an_archive_is_named(tmp_path):
    (tmp_path / "data").write_bytes(gzip.compress(b"program\nprint(1)\n"))
    with pytest.raises(lte.UserError, match="spreadsheet or an archive"):
        open_text(str(tmp_path / "data"))


@pytest.mark.parametrize(
    "text",
    [
        "20+3=23\r\n\r\n4 - 9 = -5\r\n",
        "20+3   _23  \n4-9    _-5  \n",
        '"20+3=",23\n"4-9=",-5\n',
        "20+3\t23\nprint(4-9)\t-5",
        '{"query": "20+3=", "response": "23"}\n{"query": "4-9=", "response": "-5"}',
        '[{"program": "20+3", "target": 23}, {"program": "4-9", "target": " -5"}]',
        '\n[\n {"program": "20+3", "target": 23},\n {"program": "4-9", "target": -5}\n]\n',
    ],
)
def test_plain_sums(text):
    rows = list(read_rows(io.StringIO(text, newline=None), "f"))
    read = [lte.load_model().read(row.program)[:2] for row in rows]
    assert read == [("print((20+3))", "23"), ("print((4-9))", "-5")]
    assert [row.target for row in rows] == ["23", "-5"]


def test_columns_are_named_by_flag(command, tmp_path):
    (tmp_path / "f.csv").write_text("id,Sum,Total\n1,20+3,24\n")
    words = "evaluate", f"--data={tmp_path}/f.csv", "--json", "--program_column=sum"
    assert json.loads(command(*words, "--target_column=Total").out)["target_mismatches"] == 1
    assert "no 'totl' among id, Sum, Total" in command(*words, "--target_column=totl").err


def test_copies_of_an_example_do_not_narrow_the_interval():
    programs = [f"print({a}*13)" for a in range(9000, 9020)]
    once, often = (lte.evaluate_data(lte.load_model(), programs * n) for n in (1, 50))
    assert (often["examples"], often["distinct_examples"]) == (1000, 20)
    for name, interval in once["intervals"].items():
        assert often["intervals"][name] == pytest.approx(interval)


def test_one_column_keeps_its_semicolons():
    assert list(read_rows(io.StringIO("program\na=1;print(a)\n"), "f")) == [Row(2, "a=1;print(a)")]


@pytest.mark.parametrize(
    "stated", ["-1234", "-1,234", "-1.234", "−1 234", "-1234.00", "(1,234)", "'-1234"]
)
def test_spreadsheet_numbers(stated):
    assert agrees(stated, "-1234") and not agrees(stated, "1234") and not agrees(stated, "-1235")


def test_an_open_quote_swallows_no_row_in_silence():
    [row] = read_rows(io.StringIO('program,note\nprint(1),"odd\nprint(3),\n'), "f")
    assert row.line == 2 and "up to line 3" in row.problem


def test_a_rounded_or_fractional_target_does_not_agree():
    [row] = read_rows(io.StringIO('{"program": "print(1234)", "target": 1.234}'), "f")
    assert not agrees(row.target, "1234") and not agrees("1,000", "1")
    assert not agrees("1.23457E+19", BIG) and not agrees(BIG[:-1] + "0", BIG)


def test_bad_rows_and_wrong_targets_are_named_by_line(command, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text('program,target\n"a=1\nprint(a)",1\nprint(1/2),0\nprint(7),8\n,5\nprint(9),\n')
    done = command("evaluate", f"--data={data}", "--json")
    summary = json.loads(done.out)
    assert done.status == 2 and summary["examples"] == 3
    assert [(p["line"], p["kind"]) for p in summary["problems"]] == [
        (4, "bad_rows"), (5, "target_mismatches"), (6, "bad_rows"),
    ]  # fmt: skip
    assert "line 5: the stated target is '8', but the program prints 7" in done.err


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "no examples"),
        ("a,b\n1,2", "`program` column"),
        ("[\n{}]", "no row"),
        ("question\nWhat is 2 plus 2?", "It starts 'question'"),
    ],
)
def test_files_without_rows(command, tmp_path, text, message):
    (tmp_path / "data").write_text(text)
    done = command("evaluate", f"--data={tmp_path}/data")
    assert done.status == 2 and message in done.err


def test_generated_examples_score_as_the_bundled_model_says(command, tmp_path):
    generated = command("generate", "--config=program", "--count=2500", "--split=test")
    (tmp_path / "data.jsonl").write_text(generated.out)
    summary = json.loads(command("evaluate", f"--data={tmp_path}/data.jsonl", "--json").out)
    assert (
        summary["examples"] == 2500 and not summary["problems"] and not summary["unlike_training"]
    )
    stated = lte.load_model().notes["test"]
    for metric in ("char_accuracy", "free_char_accuracy", "exact_match"):
        assert summary[metric] == pytest.approx(stated[metric], abs=0.03)
    assert summary["exact_match"] > 0.6


def test_the_grid_reaches_past_training(command, tmp_path):
    done = command("evaluate", "--count=32", "--json", f"--figure={tmp_path}/grid.png")
    cells = {(c["length"], c["nesting"]): c["exact_match"] for c in json.loads(done.out)["cells"]}
    assert set(cells) == {(length, nesting) for length in range(1, 7) for nesting in (1, 2, 3)}
    assert cells[4, 1] > cells[6, 3]
    assert (tmp_path / "grid.png").read_bytes().startswith(b"\x89PNG")
