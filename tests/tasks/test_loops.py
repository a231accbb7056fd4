"""The whole language: its values, its limits, its spellings, and models that cannot take it."""

import random
import re
import sys

import pytest

import lte
from lte import Difficulty, UserError
from lte.config.schema import TaskConfig
from lte.tasks.imperative.steps import true_steps
from lte.tasks.language.reading import run_python, true_value
from tests.helpers import printed_by

SUGARED, CORE = (TaskConfig("imperative", shape=shape).generator for shape in ("chain", "core"))
TRAINED = Difficulty(6, 8)
CORE_LINE = r" *([a-j]=[^ ].*;|(while|if)\(.*\):|else:|pass)"
EXERCISES = {
    "total = 0\nfor i in range(1, 101):\n    total += i\nprint(total)": 5050,
    "n = 6; f = 1\nwhile n:\n    f *= n\n    n -= 1\nprint(f)": 720,
    "a, b = 0, 1\nfor _ in range(30):\n    a, b = b, a + b\nprint(a)": 832040,
    "a, b = 1071, 462\nwhile b != 0:\n    a, b = b, a % b\nprint(a)": 21,
    "n = 9875; s = 0\nwhile n > 0:\n    s += n % 10\n    n //= 10\nprint(s)": 29,
    "n = 27; k = 0\nwhile n != 1:\n  if n % 2: n = 3 * n + 1\n  else: n /= 2\n  k += 1\nk": 111,
    "x = 2 ** 10": 1024,
    "(-1) ** -7 + -2 ** 2": -5,
    "x = 5\nif 1 < x <= 5 and not x == 3:\n    print(x)\nif x > 9 or x < 0:\n    print(0)": 5,
    "for i in range(9, 0, -2):\n    if i % 3 == 2: print(i)": 5,
    "for i in range(3): pass\nprint(i)": 2,
    "x = 0\nprint(7 if x == 0 else 2 ** (1 // x))": 7,
}


def any_program(rng):
    """It has every statement and operation, with counters that are read and set anywhere."""
    names = ["p", "q", "total", "a"]

    def expression(depth):
        if depth == 0 or rng.random() < 0.35:
            return rng.choice([str(rng.randint(-4, 9)), rng.choice(names), rng.choice(names)])
        a, b = expression(depth - 1), expression(depth - 1)
        forms = [f"({a} {sign} {b})" for sign in ("+", "-", "+", "-", "*", "//", "%")]
        forms += f"max({a}, {b}, 2)", f"abs({a})", f"(-{a})", f"({a} if {test(depth - 1)} else {b})"
        return rng.choice([*forms, f"({a} ** ({b} % 3))", f"({a} ** {rng.randint(0, 3)})"])

    def test(depth):
        a, b, c = (expression(depth) for _ in range(3))
        one, other = rng.choices(["<", ">", "<=", ">=", "==", "!="], k=2)
        if rng.random() < 0.25:
            return rng.choice(["({} and {})", "({} or {})", "not {}"]).format(test(0), test(0))
        return rng.choice([a, f"{a} {one} {b}", f"{a} {one} {b}", f"{a} {one} {b} {other} {c}"])

    def block(indent, most=2):
        return "\n".join(statement(indent) for _ in range(rng.randint(1, most)))

    def statement(indent):
        kind, inner, (one, other) = rng.random(), indent + "  ", rng.choices(names, k=2)
        if kind < 0.15 and len(indent) < 5:
            heads = [f"if {test(1)}:", f"elif {test(0)}:", "else:"]
            heads = rng.choice([heads[:1], heads[::2], heads])
            return "\n".join(f"{indent}{head}\n{block(inner)}" for head in heads)
        if kind < 0.3 and len(indent) < 3:
            bounds = ", ".join(rng.choice([expression(0), f"{one} % 5"]) for _ in range(3))
            bounds = ",".join(bounds.split(",")[: rng.randint(1, 3)])
            counter = rng.choice([other, "i", "i"])
            last = f"\n{inner}{one} += {counter}" * rng.randint(0, 1)
            return f"{indent}for {counter} in range({bounds}):\n{block(inner)}{last}"
        if kind < 0.4 and len(indent) < 3:
            return f"{indent}while fuel and {test(1)}:\n{inner}fuel -= 1\n{block(inner)}"
        if kind < 0.52:
            return f"{indent}{one}, {other} = {expression(1)}, {expression(1)}"
        if kind < 0.56 and indent:
            return indent + rng.choice(["pass", "pass", f"print({one})"])
        sign = rng.choice(["", "", "+", "+", "-", "-", "*", "//", "%"])
        return f"{indent}{one} {sign}= {expression(2)}"

    start = "".join(f"{name} = {rng.randint(-5, 12)}\n" for name in names)
    end = rng.choice(["print(p + 3 * q - 7 * total + a)"] * 4 + [f"if {test(0)}: print(total)"])
    return f"{start}fuel = 6\n{block('', 4)}\n{end}"


def lines_in_cpython(text):
    """Runs a test's own program, and lists the lines that it reaches and what it prints."""
    lines, printed = [], []

    def note(frame, event, argument):
        if event == "line" and frame.f_code.co_filename == "<program>":
            lines.append(frame.f_lineno - 1)
        return note

    code, before = compile(text, "<program>", "exec"), sys.gettrace()
    sys.settrace(note)
    try:
        exec(code, {"print": printed.append})
    finally:
        sys.settrace(before)
    return lines, printed


def test_values_and_failures_are_cpythons_in_every_spelling(count=700):
    rng, outcomes = random.Random(0), []
    for text in (any_program(rng) for _ in range(count)):
        try:
            run = run_python(text)
        except UserError as error:
            if re.search("digits|steps", str(error)):
                continue
            try:
                assert len(lines_in_cpython(text)[1]) != 1 and "print" in str(error), text
            except (ZeroDivisionError, ValueError):
                assert re.search("by zero|cannot be zero|prints once", str(error)), text
            outcomes.append("failed")
            continue
        assert lines_in_cpython(text)[1] == [run.printed] == [true_value(text)], text
        for task in (SUGARED, CORE):
            try:
                spelled, target, _ = task.read(text, TRAINED)
            except UserError as error:
                assert f"prints {run.printed}, but this model cannot take it" in str(error)
                outcomes.append("declined")
                continue
            assert printed_by(spelled) == target == str(run.printed), text
            assert set(spelled) <= set(task.alphabet)
        outcomes.append("looped" if run.turns > 1 else "ran")
    assert min(map(outcomes.count, ("failed", "looped", "ran"))) > count / 10
    assert outcomes.count("declined") < count / 10


@pytest.mark.parametrize("text, value", EXERCISES.items(), ids=range(len(EXERCISES)))
def test_exercises_are_respelled_in_the_core(text, value):
    spelled, target, _ = CORE.read(text, TRAINED)
    assert printed_by(spelled) == target == str(value)
    *lines, last = spelled.splitlines()
    assert all(re.fullmatch(CORE_LINE, line) for line in lines) and last.startswith("print(")
    assert not re.search(r"<=|>=|\*\*|and|or|not|[^/]/[^/]", spelled)


def test_the_core_follows_from_the_text_and_never_from_a_value():
    """Other numbers make other turns and branches, and leave every other character as it was."""
    text = "n = {}\ns = {}\nfor i in range(n):\n if s > i and n: s, n = n, s ** 3 % 7\nprint(s)"
    spellings = [CORE.read(text.format(*start), TRAINED).program for start in [(0, 1), (50, 9)]]
    assert [own.split("\n", 2)[2] for own in spellings] == [spellings[0].split("\n", 2)[2]] * 2
    assert CORE.read("s = 0\nfor k in range(1, 4): s += k\ns", TRAINED).program == (
        "a=0;\nb=1;\nwhile(b<4):\n a=(a+b);\n b=(b+1);\n pass\nprint(a)"
    )


def test_the_true_steps_are_the_lines_that_run_with_the_ends_of_their_blocks():
    text = "a=0;\nwhile(a<2):\n if(a==0):\n  b=7;\n else:\n  if(b>0):\n   pass\n  pass\n"
    text += " a=(a+1);\n pass\nif(a>5):\n pass\nprint(b)"
    assert true_steps(text) == [
        (0, 0), (1, True), (2, True), (3, 7), (4, None), (8, 1), (9, None),
        (1, True), (2, False), (5, True), (6, None), (7, None), (8, 2), (9, None),
        (1, False), (10, False), (12, 7),
    ]  # fmt: skip


@pytest.mark.parametrize(
    "text, message",
    [
        ("a = 0\nwhile True:\n  a += 1\nprint(a)", "still running after 500,000 steps"),
        ("a = 2\nwhile a:\n  a *= a\nprint(a)", "line 3: a value has more than 1,000 digits"),
        ("print(2 ** 3 ** 4 ** 5)", "more than 1,000 digits"),
        ("print(2 ** -1)", r"2 \*\* -1 is not a whole number"),
        ("print(0 ** -1)", "divides by zero"),
        ("print(9 ** 0.5)", "only whole numbers"),
        ("print(3.0 ** 40)", "Python rounds"),
        ("a = 10 ** 400\nwhile a: a = a * 1.0\nprint(a)", "line 2: .* Python rounds"),
        ("for i in range(2):\n  print(i)", "line 2: a program prints once"),
        ("for i in range(2):\n  i + 1\nprint(i)", "line 2: `i \\+ 1` does nothing"),
        ("for i in range(0): pass\nprint(i)", "line 2: 'i' has no value"),
        ("for i in range(4 / 2): print(i)", "range takes no value that came from /"),
        ("while 1:\n  break\nprint(1)", "line 2: `break` is outside the language"),
        ("while 0: pass\nelse: print(1)", "a loop's `else`"),
        ("for i in [1, 2]: print(i)", "must run over range"),
        ("print(1 < 2)", "can only be the test"),
        ("print(0 or 2)", "can only be the test"),
        ("a = " * 2000 + "+".join("1" * 90), "too many names"),
        ("while 1: " + "a," * 3000 + "=" + "1," * 3000, "still running"),
        ("if 1 in 2: print(1)", "a comparison must use"),
        ("if " + " and ".join("1" * 200) + ": print(1)", "more than 100 deep"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals_give_the_reason(text, message):
    for task in (CORE, TaskConfig().generator):
        with pytest.raises(UserError, match=message) as error:
            task.read(text, TRAINED)
        assert "this model" not in str(error.value)


@pytest.mark.parametrize(
    "text, value, reason",
    [
        ("".join(f"v{i} = {i}\n" for i in range(11)) + "while v1: v1 -= 1\nv9", 9, "10 variables"),
        ("print(" + "(1 if 0 < " * 30 + "1" + " < 2 else 0)" * 30 + ")", 1, "10 variables"),
        ("a = 0\n" + "a += 1\n" * 2500 + "a", 2500, "the limit is 20,000"),
        ("a = 1\nif a or 2 ** (1 // 0): print(a)", 1, "divides by zero"),
    ],
    ids=["variables", "chains in chains", "characters", "a power that Python skips"],
)
def test_a_program_that_the_core_cannot_say_is_declined(text, value, reason):
    with pytest.raises(UserError, match=f"prints {value}, but this model cannot .*{reason}"):
        CORE.read(text, TRAINED)


@pytest.mark.parametrize("name", ["program", "addition", "executor", "interpreter"])
def test_a_model_of_one_pass_declines_real_loops_and_gives_their_true_values(name):
    for answer, value in zip(
        lte.predict_programs(name, [*EXERCISES]), EXERCISES.values(), strict=True
    ):
        assert (answer.prediction, answer.target, answer.correct) == ("", str(value), False)
        assert f"prints {value}, but this model cannot take it: line" in answer.warnings[-1]
