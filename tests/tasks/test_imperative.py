import json
import re

import numpy as np
import pytest

import lte
from experiments import control_flow
from lte import Difficulty, UserError
from lte.config import resolve
from lte.config.schema import TaskConfig
from lte.data.sampling import held_out
from lte.tasks import Request, imperative
from lte.tasks.imperative.sensitivity import ignores
from lte.tasks.language.python import read_python
from lte.tasks.language.reading import run_python
from tests.helpers import printed_by
from tests.tasks.test_loops import lines_in_cpython


def drawn(task, length, nesting, count):
    request = Request(np.full(count, length), np.full(count, nesting))
    columns = task.sample(np.random.default_rng(0), request)
    return [(program.decode(), target.decode()) for program, target in zip(*columns, strict=True)]


@pytest.mark.parametrize("shape", ["chain", "core"])
@pytest.mark.parametrize(
    "length, nesting, most, count",
    [(1, 1, 0, 60), (1, 8, 1, 60), (6, 8, 99, 200), (30, 5, 0, 30), (1, 100, 0, 10)],
)
def test_programs_print_their_targets_and_keep_their_limits(shape, length, nesting, most, count):
    task = TaskConfig("imperative", shape=shape, max_multiplier=most).generator
    cell, turns = Difficulty(length, nesting), []
    for program, target in drawn(task, length, nesting, count):
        lines, printed = lines_in_cpython(program)
        assert printed == [int(target)]
        assert task.statements(program) == sum("pass" not in program.split("\n")[n] for n in lines)
        assert task.read(program, cell) == (program, target, [])
        assert set(program) <= set(task.alphabet)
        assert np.all(np.array([len(program), len(target)]) <= task.max_chars(cell))
        value, multiplier = task.magnitudes(program)
        assert value <= length + 3 and multiplier <= len(str(most or 4 * length))
        turns.append(run_python(program).turns)
    assert max(turns) == nesting and min(turns) >= nesting - 8
    assert nesting > 8 or 0 in turns


def test_the_task_has_all_of_the_language():
    text = "\n".join(program for program, _ in drawn(imperative.STANDARD, 6, 8, 500))
    signs = [
        "while ",
        "range(",
        "*=",
        "//=",
        "%=",
        "**",
        " and ",
        " or ",
        "not ",
        "else:",
        " print",
    ]
    assert [sign for sign in signs if sign not in text] == []
    patterns = [r"\n\w,\w=|\n +\w,\w=", r"\d<=?\w<=", r"while \w:", r"range\(.*,.*,", r"\n +for"]
    assert [pattern for pattern in patterns if not re.search(pattern, text)] == []


def test_answers_depend_on_the_control_flow():
    text = "s = 0\nfor i in range(-1, 0):\n s += i\nif s < 0: s += 2\nif s < 0: t = 1\nprint(s)"
    program, run = read_python(text), run_python(text)
    assert run.decisions == ["loop", "branch", "branch"]
    assert [ignores(program, run, index) for index in range(3)] == [True, False, True]
    shares = control_flow.measure(Difficulty(6, 8), 150)
    assert shares["loop"] < 0.05 and shares["branch"] < 0.05


def test_programs_unlike_training_are_pointed_out():
    text = "s = 1234\nfor i in range(20): s += i\nprint(s)"
    assert [*map(str, imperative.TASK.read(text, (2, 8)).warnings)] == [
        "it has a number of 4 digits; training went up to length 2",
        "a loop takes 20 turns; training went up to 8",
    ]
    assert "it has no loop" in str(*imperative.TASK.read("3 + 4", (2, 8)).warnings)


def test_programs_of_one_pass_can_be_mixed_in_and_keep_their_spelling():
    keys = {"operations": "add,loop,divide", "max_multiplier": 99}
    task = TaskConfig("imperative", shape="core", one_pass=0.5, **keys).generator
    rows = drawn(task, 3, 8, 200)
    assert all(printed_by(program) == target for program, target in rows)
    assert 70 < sum("pass" in program for program, _ in rows) < 130
    assert any(re.search("//-|%-", program) for program, _ in rows if "pass" not in program)
    for split in ("validation", "test"):  # No score counts the easier programs.
        assert all(b"pass" in own for own in held_out(task, Difficulty(3, 8), split, 30).program)
    text = "a = 1\nfor i in range(-3): a += 2\nif a > 0: a = 7 // a\nprint(a)"
    typed = TaskConfig(shape="typed", **keys).generator.read(text, (3, 5))
    assert task.read(text, (3, 8)) == typed._replace(warnings=[]) != typed


@pytest.mark.parametrize(
    "spec, settings, message",
    [
        ("program", {"task.shape": "core"}, "for task.name=imperative"),
        ("program", {"task.one_pass": 0.5}, "for task.name=imperative"),
        ("imperative", {"task.trace": True}, "needs a task with a `trace`"),
        ("imperative", {"task.shape": "free"}, "has only the shapes"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(spec, settings, message):
    with pytest.raises(UserError, match=message):
        resolve(lte.load_config(spec, settings))


def test_generated_rows_are_a_functions_grid_and_are_scored_by_their_statements(command):
    arguments = "--config=imperative", "--lengths=2", "--nestings=2,8", "--split=test", "--count=30"
    rows = [json.loads(line) for line in command("generate", *arguments).out.splitlines()]
    assert all(row["statements"] == len(lines_in_cpython(row["program"])[0]) for row in rows)
    short = {row["program"] for row in rows if row["statements"] < 16}

    def tires(programs):
        return [printed_by(program) if program in short else "" for program in programs]

    grid = lte.evaluate_grid(tires, [2], [2, 8], 30, generator="imperative")
    for scores in (grid, lte.evaluate_data(tires, rows)):
        spans = scores["by_statements"]
        assert [spans[name]["exact_match"] for name in ("4-7", "8-15", "16-31")] == [1, 1, 0]
        assert sum(own["examples"] for own in spans.values()) == scores["examples"] == 60
        assert scores["exact_match"] == len(short) / 60 and "while" in scores["by_operation"]


def test_a_model_of_the_papers_programs_declines_most_of_them():
    rows = held_out(imperative.STANDARD, Difficulty(2, 8), "test", 20).rows()
    scores = lte.evaluate_data("program", [row for row in rows if "while" in row["program"]])
    assert scores["declined"] == scores["examples"] > 5 and scores["bad_rows"] == 0
    assert scores["by_operation"]["while"]["exact_match"] == 0 and scores["by_statements"]
    with pytest.raises(UserError, match="did not train on the imperative task"):
        lte.evaluate_grid("program", generator="imperative")


def test_a_count_of_turns_that_no_collatz_path_has_is_drawn_by_other_loops():
    config = lte.load_config("imperative", {"task.length": 2, "task.nesting": 57})
    assert len(lte.sample(config, 30)) == 30
