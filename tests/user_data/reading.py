"""For tests that read a text as a user's file."""

import io
import json

import pytest

from lte.tasks import TASKS, Difficulty
from lte.user_data.reader import read_rows
from lte.user_data.rows import Columns
from lte.user_data.truth import RowChecker, agrees

TASK = TASKS["program"]
BIG = "12345678901234567891"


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
