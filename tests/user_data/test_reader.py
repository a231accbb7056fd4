import gzip
import io
import json
import os

import pytest

import lte
from lte.tasks import TASKS, Difficulty
from lte.user_data.reader import Columns, Row, read_rows
from lte.user_data.text_files import open_text
from lte.user_data.truth import RowChecker, agrees

TASK = TASKS["program"]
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


def read(text):
    return TASK.read(text, Difficulty(4, 2))


def rows_of(text, program=None, target=None, **others):
    columns = Columns.named(program, target, **others)
    return list(read_rows(io.StringIO(text, newline=None), "f", columns))


def as_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def check(rows):
    """The rows are 20+3 and 4-9, with targets that agree."""
    rows = [row for row in rows if not row.skipped]
    examples = [row[1:3] for row in RowChecker("f", read, TASK.alphabet, pytest.fail).check(rows)]
    assert examples == [("print((20+3))", "23"), ("print((4-9))", "-5")]
    assert agrees(rows[0].target, "23") and agrees(rows[1].target, "-5")


@pytest.mark.parametrize("kind", FILES)
def test_formats(kind):
    rows = [row[1:4] for row in read_rows(io.StringIO(FILES[kind]), kind) if not row.skipped]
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


def test_colour_codes_are_named(tmp_path):
    (tmp_path / "data").write_text("\x1b[1mprogram\x1b[0m,target\n20+3,\x1b[32m23\x1b[0m\n")
    with pytest.raises(lte.UserError, match="colour codes"):
        open_text(str(tmp_path / "data"))


def test_a_pipe_is_read_as_it_arrives_and_may_turn_out_to_be_utf8(monkeypatch):
    source, sink = os.pipe()
    with open(source) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        os.write(sink, b"Week drill, the answers\n")
        with open_text("-") as file:
            os.write(sink, "6 × 7\n".encode())
            os.close(sink)
            assert file.read() == "Week drill, the answers\n6 × 7\n"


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


def test_dotted_names_reach_into_nested_json():
    pairs = ("20+3", 23), ("4-9", -5)
    text = "\n".join(json.dumps({"Meta": {"sum": p, "is": {"n": n}}}) for p, n in pairs)
    check(rows_of(text, "meta.Sum", "Meta.is.n"))
    with pytest.raises(lte.UserError, match="among meta.sum, meta.is.n"):
        rows_of(text)


@pytest.mark.parametrize("column", ["expression", "sum"])
def test_ids_are_not_taken_for_programs(column):
    text = f"code,{column},target\n700,20+3,23\n701,4-9,-5\n"
    with pytest.raises(lte.UserError, match=f"'code' may hold ids: choose among code, {column}"):
        rows_of(text)
    check(rows_of(text, column))
    assert [row.program for row in rows_of(text, "code")] == ["700", "701"]


@pytest.mark.parametrize(
    "text, message",
    [
        ("split,program\ntest,20+3\n,4-9\n", "line 3: the split is blank"),
        ("program,split\n20+3,test\n4-9\n", "line 3: the split is blank"),
        (
            '{"program": "20+3", "split": null}\n{"program": "1", "split": "test"}',
            "line 1: the split is blank",
        ),
        ('{"train": [{"program": "1"}], "test": [{"program": "2"}]}', r"several .*\(train, test\)"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(lte.UserError, match=message):
        rows_of(text)


def test_a_mistake_in_an_array_is_named_by_its_line():
    [row] = rows_of('\n[\n{"program": "4-9"},\n{"program": 4-9}\n]')
    assert row.line == 4 and "not valid JSON" in row.problem


def test_a_broken_line_of_json_spoils_only_itself():
    rows = rows_of('{"program": "1+\n{"program": "4-9"}\n[1]\n')
    assert [(row.line, bool(row.problem)) for row in rows] == [(1, True), (2, False), (3, True)]


def messages(text):
    said = []
    list(RowChecker("f", read, TASK.alphabet, said.append).check(rows_of(text)))
    return said


@pytest.mark.parametrize(
    "text, expected",
    [
        ("20+3=32\n15+15=03\n4-29=52-\n4-39=-53\n1+1=2", True),
        ("20+3=32\n15+16=31", False),
        ("20+3=32\n20+4=42\n1+1=3\n1+2=4\n1+3=5", False),
    ],
)
def test_reversed_targets_are_told_from_slips(text, expected):
    assert (messages(text) == ["f: the stated targets have their digits reversed"]) == expected


@pytest.mark.parametrize("text", ["91+8=72\n52+71=24\n5+7=21", "910+800=7200\n520+710=2400"])
def test_reversed_operands_are_refused(text):
    with pytest.raises(lte.UserError, match="operands and targets have reversed digits"):
        messages(text)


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


@pytest.mark.parametrize("line", ["12*1,000", "12*1_000", "5+2,500,000", "7+1,00,000"])
def test_thousands_are_not_taken_for_an_answer(line):
    [message] = messages(line)
    assert f"line 1: {line!r} is ambiguous" in message


def test_a_comma_before_a_right_or_a_short_answer_is_a_delimiter():
    assert messages("9*12,108\n1000*12,12000\n12*1000=12,000") == []
    assert "the stated target is '5'" in messages("2+2,5")[0]


@pytest.mark.parametrize(
    "text, column",
    [
        ("program,Program\n1+2,3+4\n", "program"),
        ("program,target,target\n1+2,3,4\n", "target"),
        ("program,split, Split\n1+2,train,test\n", "split"),
        ('{"program": "1+2", "program": "3+4"}', "program"),
    ],
)
def test_no_column_wins_over_another_of_its_name(text, column):
    with pytest.raises(lte.UserError, match=f"two columns are named '{column}'"):
        rows_of(text)


def test_columns_that_are_not_read_may_share_a_name():
    assert rows_of("program,note,note,,\n1+2,a,b,c,d\n") == [Row(2, "1+2")]


@pytest.mark.parametrize("form", ["{row}\n{row}", "[{row}, {row}]", '{{"rows": [{row}, {row}]}}'])
def test_a_deeply_nested_field_is_read(form):
    """If each level doubled the work, this would never end."""
    row = '{"program": "1+2", "more": ' + '{"a": ' * 200 + "1" + "}" * 201
    assert [row.program for row in rows_of(form.format(row=row))] == ["1+2"] * 2


@pytest.mark.parametrize(
    "path, cells",
    [
        ("replies", {"replies": ["23"]}),
        ("replies", {"replies": [[23]]}),
        ("replies[-1]", {"replies": ["7", "23"]}),
        ("body.choices[0].Text", {"Body": {"choices": [{"text": "23"}]}}),
        ("turns[?role=='Bot'].text", {"turns": [{"role": "Me"}, {"role": "Bot", "text": "23"}]}),
        ("by.gpt-3.5.my answer", {"by": {"GPT-3.5": {"My answer": "23"}}}),
        ("by.0", {"by": {"0": "23"}}),
        ("reply (v1.5)", {"reply (v1.5)": "23"}),
    ],
)
@pytest.mark.parametrize("count", [1, 2])
def test_a_path_reaches_any_field(path, cells, count):
    rows = rows_of(as_lines(*[{"doc": {"sum": ["20+3"]}} | cells] * count), "doc.sum", answer=path)
    assert [(row.program, row.answer) for row in rows] == [("20+3", "23")] * count


@pytest.mark.parametrize(
    "path, message",
    [
        ("tries", r"line 1: 'tries\[0\]' has 2 values: name one, as in tries\[0\]\[0\]"),
        ("choices", r"no 'choices' among .*choices\[0\].text"),
        ("choices[", r"no 'choices\[' among"),
        ("abs(program)", "cannot follow"),
    ],
)
def test_a_path_that_leads_to_no_single_text_is_refused(path, message):
    text = as_lines({"program": "20+3", "tries": [["23", "24"]], "choices": [{"text": "23"}]})
    with pytest.raises(lte.UserError, match=message):
        rows_of(text, answer=path)


def test_a_list_is_no_target_unless_it_has_one_value():
    text = as_lines({"program": "20+3", "label": ["a", "b"]}, {"program": "4-9", "label": [-5]})
    assert [row.target for row in rows_of(text)] == [None, "-5"]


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


def test_any_number_of_requests_may_fail_before_the_first_answer():
    failed = [{"program": "1+2", "reply": {"error": 429}}, {"program": "1+2"}] * 40
    text = as_lines(*failed, {"program": "1+2", "reply": "3", "model": "big"})
    rows = rows_of(text, answer="reply", group="model")
    assert [(row.answer, row.group) for row in rows] == [("", "")] * 80 + [("3", "big")]


def test_a_reply_beside_the_named_answers_is_no_target():
    text = "program,response,output,mine\n20+3,It is 23,24,23\n"
    assert rows_of(text, answer="mine")[0].target is None
    assert rows_of(text, None, "output", answer="mine")[0].target == "24"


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
