import json

import pytest

import lte
from lte.user_data.rows import Row
from tests.user_data.reading import as_lines, check, rows_of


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


def test_any_number_of_requests_may_fail_before_the_first_answer():
    failed = [{"program": "1+2", "reply": {"error": 429}}, {"program": "1+2"}] * 40
    text = as_lines(*failed, {"program": "1+2", "reply": "3", "model": "big"})
    rows = rows_of(text, answer="reply", group="model")
    assert [(row.answer, row.group) for row in rows] == [("", "")] * 80 + [("3", "big")]


def test_a_reply_beside_the_named_answers_is_no_target():
    text = "program,response,output,mine\n20+3,It is 23,24,23\n"
    assert rows_of(text, answer="mine")[0].target is None
    assert rows_of(text, None, "output", answer="mine")[0].target == "24"
