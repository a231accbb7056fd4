import io

import pytest

import lte
from lte.user_data.reader import read_rows
from lte.user_data.truth import RowChecker, agrees
from tests.user_data.reading import BIG, TASK, read, rows_of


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


@pytest.mark.parametrize(
    "stated", ["-1234", "-1,234", "-1.234", "−1 234", "-1234.00", "(1,234)", "'-1234"]
)
def test_spreadsheet_numbers(stated):
    assert agrees(stated, "-1234") and not agrees(stated, "1234") and not agrees(stated, "-1235")


def test_a_rounded_or_fractional_target_does_not_agree():
    [row] = read_rows(io.StringIO('{"program": "print(1234)", "target": 1.234}'), "f")
    assert not agrees(row.target, "1234") and not agrees("1,000", "1")
    assert not agrees("1.23457E+19", BIG) and not agrees(BIG[:-1] + "0", BIG)


@pytest.mark.parametrize("line", ["12*1,000", "12*1_000", "5+2,500,000", "7+1,00,000"])
def test_thousands_are_not_taken_for_an_answer(line):
    [message] = messages(line)
    assert f"line 1: {line!r} is ambiguous" in message


def test_a_comma_before_a_right_or_a_short_answer_is_a_delimiter():
    assert messages("9*12,108\n1000*12,12000\n12*1000=12,000") == []
    assert "the stated target is '5'" in messages("2+2,5")[0]
