import io
import json

import pytest

import lte
from lte.user_data.reader import read_rows
from lte.user_data.rows import Row
from lte.user_data.truth import agrees
from tests.user_data.reading import BIG, as_lines, check, read, rows_of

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
    rows = [row[1:4] for row in read_rows(io.StringIO(FILES[kind]), kind) if not row.skipped]
    assert rows == [("a=1;\nprint(a+2)", "3", None), (f"print({BIG})", BIG, None)]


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
        "$20+3=23$\n$4-9=-5$\n",
        "020+003=0023\n004-009=-005\n",
        "Drill, days 3-4\n\n# 1+1=2\n20 + 3 = 23.0  # easy\n# harder\n4 – 9 = −5\n",
        "Expression\n20+3=23\n4-9=-5\n",
        "# day, expression, answer\n20+3=23\n4-9=-5\n",
        "# has: id, program, target\nprogram,target\n20+3,23\n# harder\n4-9,-5\n",
        "Programs,\nprogram,target\n20+3,23\nprogram,target\n4-9,-5\n",
        "#,program,target,kind\n#1,20+3,23,code\n#2,4-9,-5,code\n",
        "# id,program,target\n1,20+3,23\n2,4-9,-5\n",
        "program,code,target\n20+3,100,23\n4-9,101,-5\n",
        '# made up\n{"Program": "20+3", "label": 23}\n\n{"code": "4-9", "target": -5}\n',
    ],
)
def test_ways_to_write_two_sums(text):
    check(rows_of(text))


def test_a_typed_product_may_have_grouped_thousands():
    [row] = rows_of("250 × 12 = 3,000\n")
    assert read(row.program)[:2] == ("print((250*12))", "3000") and agrees(row.target, "3000")


@pytest.mark.parametrize("text", ["8^2=4\n1+1=2", "print(8^2)\n1+1=2", "1+1=2\nPart two"])
def test_a_line_that_is_no_title_is_not_skipped(text):
    assert sorted(bool(row.problem) for row in rows_of(text)) == [False, True]


@pytest.mark.parametrize("indent", [None, 2])
def test_rows_may_be_wrapped_in_an_object(indent):
    rows = [{"input": "20+3", "target": 23}, {"input": "4-9", "target": -5}]
    text = json.dumps({"code": 200, "tags": ["sums"], "data": {"rows": rows}}, indent=indent)
    check(rows_of(text, "input"))
    with pytest.raises(lte.UserError, match="no 'program' among input, target: .*--program_column"):
        rows_of(text)


def test_a_wrapped_file_may_be_one_long_line():
    text = json.dumps({"note": "n" * 1_500_000, "rows": [{"program": "20+3"}]})
    assert rows_of(text) == [Row(1, "20+3")]


def test_a_mistake_in_an_array_is_named_by_its_line():
    [row] = rows_of('\n[\n{"program": "4-9"},\n{"program": 4-9}\n]')
    assert row.line == 4 and "not valid JSON" in row.problem


def test_a_broken_line_of_json_spoils_only_itself():
    rows = rows_of('{"program": "1+\n{"program": "4-9"}\n[1]\n')
    assert [(row.line, bool(row.problem)) for row in rows] == [(1, True), (2, False), (3, True)]


def test_one_column_keeps_its_semicolons():
    assert list(read_rows(io.StringIO("program\na=1;print(a)\n"), "f")) == [Row(2, "a=1;print(a)")]


def test_an_open_quote_swallows_no_row_in_silence():
    [row] = read_rows(io.StringIO('program,note\nprint(1),"odd\nprint(3),\n'), "f")
    assert row.line == 2 and "up to line 3" in row.problem


def test_a_line_that_is_a_program_is_a_row():
    rows = rows_of("5 if 3>4 else 6\n2050-10-15\n1+2\nab = 4; print(ab)\n96/8=12\n")
    assert [read(row.program).target for row in rows] == ["6", "2025", "3", "4", "12"]


@pytest.mark.parametrize(
    "text, skipped, bad",
    [
        ("Week 3\n\n1+2\n# hard\n3+4\n", [1, 4], []),
        ("5 if 3>4 else\nround(7)\n1+2\n", [], [1, 2]),
        ("Sums\n4+4\nprogram,target\n1+2,3\nprogram,target\n# end\n,\n", [1, 5, 6], [2]),
        ('# note\n{"program": "1+2"}\n\n', [1], []),
    ],
)
def test_every_line_that_is_not_scored_is_named(command, tmp_path, text, skipped, bad):
    (tmp_path / "f").write_text(text)
    done = command("evaluate", "--model=program", f"--data={tmp_path}/f", "--json")
    summary = json.loads(done.out)
    assert summary["skipped_lines"] == skipped and done.status == 2 * bool(bad)
    assert [problem["line"] for problem in summary["problems"]] == bad
    assert all(f"line {line}:" in done.err for line in skipped + bad)


def test_one_of_several_arrays_may_be_named():
    sums = [{"program": "20+3", "target": 23}, {"program": "4-9", "target": -5}]
    log = {"steps": [{"name": "load"}], "run": {"sums": sums}}
    check(rows_of(json.dumps(log, indent=1), rows="run.sums"))
    assert [row.line for row in rows_of(as_lines(log, log), rows="run.sums")] == [1, 1, 2, 2]
    with pytest.raises(lte.UserError, match=r"\(steps, run.sums\).*--rows"):
        rows_of(json.dumps(log))
    with pytest.raises(lte.UserError, match=r"'sums' is not among the arrays \(steps, run.sums\)"):
        rows_of(json.dumps(log), rows="sums")
    for text in ("program\n1+2\n", json.dumps(sums)):
        with pytest.raises(lte.UserError, match="--rows names an array in a JSON object"):
            rows_of(text, rows="sums")


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_reasoning_may_be_of_any_length(kind):
    reply = "Wait, is it 1+2, or 3?\n" * 100_000
    text = as_lines(*({"program": "1+2", "mine": own} for own in (reply, "3")))
    if kind == "csv":
        text = f'program,mine\n1+2,"{reply}"\n1+2,3\n'
    assert [row.answer for row in rows_of(text, answer="mine")] == [reply, "3"]


@pytest.mark.parametrize("delimiter", "\t|")
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "answers", [["2", '"3', "4", '5"', "6"], ["2", '"3', "", "5", "6"], ['"2" it is', "3"]]
)
def test_a_quote_in_an_unquoted_table_joins_no_rows(delimiter, order, answers):
    table = [("program", "mine"), *((f"1+{n}", own) for n, own in enumerate(answers, 1))]
    text = "".join(delimiter.join(cells[::order]) + "\n" for cells in table)
    rows = rows_of(text, answer="mine")
    assert [(row.line, row.program, row.answer) for row in rows] == [
        (line, *cells) for line, cells in enumerate(table[1:], 2)
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_spreadsheets_quoted_lines_stay_in_their_cell(order):
    cells = "x=1\nfor i in range(3):\n\tx+=1\nprint(x)", "Step 1\tadd\nSo 4"
    for program, reply in (cells, ("1+3", cells[1])):
        table = [("program", "mine"), (f'"{program}"', f'"{reply}"'), ("2+2", "4")]
        rows = rows_of("".join("\t".join(own[::order]) + "\n" for own in table), answer="mine")
        assert [(row.program, row.answer) for row in rows] == [(program, reply), ("2+2", "4")]
