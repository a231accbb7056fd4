import concurrent.futures
import gc
import random
import time
import warnings

import pytest

from lte import Difficulty, UserError
from lte.config.schema import TaskConfig
from lte.data.sampling import held_out
from lte.tasks import TASKS
from lte.tasks.language.parse import parse
from tests.helpers import printed_by

PROGRAM = TaskConfig(length=4, nesting=3)


def read(text, task):
    return TASKS[task.name].read(text, task.target)


@pytest.mark.parametrize(
    "task, length, nesting",
    [("program", 1, 1), ("program", 4, 2), ("program", 3, 5), ("program", 18, 10)]
    + [("addition", 9, 1), ("memorize", 12, 1)],
)
def test_the_generators_programs_arrive_unchanged_and_without_warnings(task, length, nesting):
    for example in held_out(task, Difficulty(length, nesting), "test", 500).rows():
        reading = read(example["program"], TaskConfig(task, length, nesting))
        assert reading == (example["program"], example["target"], [])


@pytest.mark.parametrize(
    "text, expected",
    [
        (
            "j=8584\nfor x in range(8):\n  j+=920\nb=(1500+j)\nprint((b+7567))",
            "j=8584\nfor x in range(8):j+=920\nb=(1500+j);\nprint((b+7567))",
        ),
        (
            "i=8827\nc=(i-5347)\nprint((c+8704) if 2641<8500 else 5308)",
            "i=8827;\nc=(i-5347);\nprint(((c+8704) if 2641<8500 else 5308))",
        ),
        ('    """Sum."""\r\n\r\n    print( 1_000 + 0x10 )  # é\r\n', "print((1000+16))"),
        ("total = 5; other = 7\nprint(total + other)", "a=5;\nprint((a+7))"),
        ("result: int = 12 * 3\nprint(result)", "print((12*3))"),
        ("x, y = 5, 3\nx -= y\nprint(x)", "a=5;\nprint((a-3))"),
        ("\ufeff# it's indented\n  a = 1\n  print(a + 2)", "a=1;\nprint((a+2))"),
        (" a = 1\nprint(a + 2) ", "a=1;\nprint((a+2))"),
        ("12 × 3", "print((12*3))"),
        ("print(9 − 4)", "print((9-4))"),
        ("9 – 4 =", "print((9-4))"),
        ("007 + 0100", "print((7+100))"),
        ("a01 = 1_000\nprint(a01 + 000)", "a=1000;\nprint((a+0))"),
        ("print(5 + -3)", "print((5-3))"),
        ("print(1 if 2 >= 3 else 4)", "print((4 if 2<3 else 1))"),
        ("if not 2 > 3:\n\tprint(1)\nelse:\n\tprint(4)", "print((4 if 2>3 else 1))"),
        ("v = 4\nif 2 < 3:\n  v = 1\nprint(v)", "print((1 if 2<3 else 4))"),
        (
            "n = 4\ns = 2\nfor _ in range(1, n + 1):\n    s = 9 + s\nprint(s)",
            "a=2\nfor x in range(4):a+=9\nprint(a)",
        ),
    ],
)
def test_ordinary_spellings(text, expected):
    assert read(text, PROGRAM)[:2] == (expected, printed_by(expected))


def random_program(rng):
    names = []

    def expression(depth, avoid=None):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice([str(rng.randint(-9, 99)), *(n for n in names if n != avoid)])
        a, b, c, d = (expression(depth - 1, avoid) for _ in range(4))
        test = rng.choice(["<", ">", "<=", ">="])
        return rng.choice(
            [f"({a} {rng.choice('+-*')} {b})"] * 3 + [f"({a} if {b} {test} {c} else {d})"]
        )

    lines = []
    for _ in range(rng.randint(0, 6)):
        name = rng.choice(["a", "b", "x", "total"])
        forms = [f"{name} = {expression(2)}"]
        if name in names:
            step = f"{name} {rng.choice('+-')}= {expression(1, name)}"
            forms += [step, f"for k in range({rng.randint(0, 5)}):\n  {step}"]
            forms += [f"if {expression(1)} < {expression(1)}:\n  {step}"]
        lines.append(rng.choice(forms))
        names.append(name)
    return "\n".join([*lines, f"print({expression(2)})"])


def test_rewriting_never_changes_what_a_program_prints():
    rng = random.Random(0)
    for text in (random_program(rng) for _ in range(1000)):
        reading = read(text, PROGRAM)
        assert printed_by(text) == reading.target == printed_by(reading.program), text


@pytest.mark.parametrize(
    "text, message",
    [
        ("a = 1\nprint(a / 2)", "line 2: 1 / 2 is not a whole number"),
        ("import os\nprint(1)", "line 1: `import os` is outside"),
        ("print(9 ** 9 ** 9)", "more than 1,000 digits"),
        ("print(1.5)", "only whole numbers"),
        ("\nprint(b)", "line 2: 'b' has no value"),
        ("print(1 if 2 else 4)", "a condition must compare"),
        ("print(1)\nprint(2)", "line 2: a program prints once"),
        ("a = 0\nb = 7 // a\nprint(1)", "line 2: it divides by zero"),
        ("print(7 % 0 if 1 < 2 else 3)", "divides by zero"),
        ("if 1 < 2:\n  a = 1 / 0\n  a = 2", "line 2: .* divides by zero"),
        ("if 1 > 2:\n  a = 1\nprint(a)", "line 3: 'a' has no value"),
        ("if 1 > 2: print(1)", "without printing"),
        ("max = 3\nprint(max(1, 2))", "'max' is a variable here"),
        ("print(10000000000000001 / 1)", "Python rounds numbers this large"),
        ("1e30 / 10", "Python rounds numbers this large"),
        ("a = 1\nif a > 0:\n" + "  a = a - a\n" * 40 + "a", "too long to write"),
        (
            "".join(f"v{i}={i};" for i in range(11)) + "+".join(f"v{i}*v{i}" for i in range(11)),
            "10 variables at once",
        ),
        ("a = 1\nprint(a", "line 2: not valid Python"),
        ("# nothing", "empty"),
        ("print(1)\0", "not valid Python"),
        ("a=1\nfor i in range(3): a += i\nprint(a)", "line 2: a loop must add the same"),
        ("a=1\nfor i in range(3): a *= 2\nprint(a)", "only add"),
        ("a=1\nfor i in range(3):\n for k in range(2): a += 1\nprint(a)", "loop inside a loop"),
        (f"a=1\nfor i in range({10**30}): a += 1\nprint(a)", "after 500,000 steps"),
        ("a=99\n" + "a=a*a\n" * 40 + "print(a)", "more than 1,000 digits"),
        ("print(" + "1+" * 5000 + "1)", "more than 100 deep"),
        ("a=1\n" + "a=a+1\n" * 200 + "print(a)", "more than 100 deep"),
        ("#" * 30_000, "the limit is 20,000"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals_give_the_reason(text, message):
    with pytest.raises(UserError, match=message):
        read(text, PROGRAM)


@pytest.mark.parametrize(
    "text, task, warning",
    [
        ("print(123456 + 1)", PROGRAM, "6 digits"),
        ("print(1 + 2 + 3 + 4 + 5)", PROGRAM, "4 operations"),
        ("print(123 * 456)", PROGRAM, "or loops by 123"),
        ("print((1 + 2) * (3 + 4))", PROGRAM, "several computed operands"),
        ("print(3 * 4)", TaskConfig("addition"), "another task"),
        ("123456", TaskConfig("memorize"), "6 digits"),
    ],
)
def test_programs_unlike_training_are_pointed_out(text, task, warning):
    [only] = read(text, task).warnings
    assert warning in str(only)


def test_threads_can_parse_at_once():
    def hand_over(phase, details):
        time.sleep(1e-4)  # JAX has such a callback too, so a collection can switch threads.

    def parse_from(depth):
        return parse_from(depth - 1) if depth else parse(text)

    text = "print(" + "+".join(["12"] * 60) + ")"
    filters, threshold = list(warnings.filters), gc.get_threshold()
    gc.callbacks.append(hand_over)
    gc.set_threshold(50, 10**6)
    try:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            programs = list(pool.map(parse_from, range(40)))
    finally:
        gc.set_threshold(*threshold)
        gc.callbacks.remove(hand_over)
    assert [program.printed.value for program in programs] == [720] * 40
    assert warnings.filters == filters


@pytest.mark.parametrize(
    "text, spelled, value",
    [
        ("96 / 8", "print((96//8))", 12),
        (f"{3 * 10**30 + 3} / 3", f"print(({3 * 10**30 + 3}//3))", 10**30 + 1),
        (f"print({7 * 10**30} / {10**30})", f"print(({7 * 10**30}//{10**30}))", 7),
        ("7.0 - 2.0", "print((7-2))", 5),
        ("rate = 4\ntotal = rate * 9", "print((4*9))", 36),
        ("-7 // 2 + -7 % 2 + 7 % -2", "print(((((0-7)//2)+((0-7)%2))+(7%(0-2))))", -4),
        ("max(1, 5, 3) - min(2, abs(4))", "print((max(max(1,5),3)-min(2,abs(4))))", 3),
        ("1 if not 2 != 2 else 3", "print((3 if 2!=2 else 1))", 1),
        ("5 // 0 if 0 != 0 else 3", "print(((5//0) if 0!=0 else 3))", 3),
        ("if 1 < 2:\n  x = 3\nelse:\n  y = 4", "a=(0 if 1<2 else 4);\nprint((3 if 1<2 else 0))", 3),
        ("c = 0\n" + "c += 2\n" * 12, "c=0;\n" + "c=(c+2);\n" * 11 + "print((c+2))", 24),
    ],
)
def test_programs_as_beginners_type_them(text, spelled, value):
    assert read(text, PROGRAM)[:2] == (spelled, str(value))


@pytest.mark.parametrize("literal", [False, True])
@pytest.mark.parametrize(
    "count",
    ["f", "8 / 2", "4.0", "-2.0, 3", "f // 2 + 1", "abs(f)", "max(f, 1)", "max(f, 5)", "min(4, f)"]
    + ["min(f, 4)", "f if 1 < 2 else 3", "3 if f > 2 else f", "looped", "unlooped", "chosen"],
)
def test_a_range_takes_just_the_values_that_cpython_holds_as_integers(count, literal):
    text = "f = 8 / 2\nlooped = unlooped = chosen = s = 1\nif f < 2: chosen = f\n"
    text += "for i in range(2): looped += f\nfor i in range(0): unlooped += f\n"
    text += f"for i in range({count}): s += 2\nprint(s)"
    try:
        expected = printed_by(text)
    except TypeError:
        with pytest.raises(UserError, match="line 6: range takes no value that came from /"):
            parse(text, literal)
    else:
        assert str(parse(text, literal).printed.value) == expected


@pytest.mark.parametrize(
    "ending, value",
    [("if a < 5: a = 7", 7), ("if a > 5: a = 7", 1), ("if a > 5: a = 7\nelse: b = 8", 8)],
)
def test_the_answer_of_a_final_if_without_a_print(ending, value):
    assert parse(f"a = 1\nb = 2\n{ending}").printed.value == value


def richer_program(rng):
    """It has every operation, many updates, and `if`s that set anything. It may fail in Python."""
    names = list("pqrst")

    def expression(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice([str(rng.randint(-6, 12)), rng.choice(names), rng.choice(names)])
        a, b = expression(depth - 1), expression(depth - 1)
        forms = [f"({a} {sign} {b})" for sign in ("+", "-", "*", "//", "%")]
        forms += f"max({a}, {b})", f"min({a}, {b})", f"abs({a})", f"({a} if {test(depth)} else {b})"
        return rng.choice(forms)

    def test(depth=1):
        sign = rng.choice(["<", ">", "<=", ">=", "==", "!="])
        return f"{expression(depth - 1)} {sign} {expression(depth - 1)}"

    def statement(indent):
        one, other = rng.sample([*names, "u"] if indent else names, 2)
        kind = rng.random()
        if kind < 0.2 and len(indent) < 2:
            heads = [f"if {test()}:", f"elif {test()}:", "else:"]
            heads = rng.choice([heads[:1], heads[::2], heads])
            bodies = ([statement(indent + " ") for _ in range(rng.randint(1, 2))] for _ in heads)
            return "\n".join(
                line for h, b in zip(heads, bodies, strict=True) for line in (indent + h, *b)
            )
        if kind < 0.3 and not indent:
            return f"for i in range({other} % 4): {one} -= {other}"
        if kind < 0.4:
            return f"{indent}{one}, {other} = {other}, {expression(1)}"
        return f"{indent}{one} {rng.choice(['=', '=', '+=', '-='])} {expression(2)}"

    lines = [f"{name} = {rng.randint(-9, 30)}" for name in names]
    lines += [statement("") for _ in range(rng.randint(1, 10))]
    return "\n".join([*lines, f"print({expression(2)}{rng.choice(['', '', ' + u'])})"])


@pytest.mark.parametrize("shape", ["chain", "free", "typed"])
def test_values_and_failures_are_cpythons(shape):
    rng, task, outcomes = random.Random(0), TaskConfig(shape=shape).generator, []
    for text in (richer_program(rng) for _ in range(1000)):
        try:
            expected = printed_by(text)
        except (ZeroDivisionError, NameError):
            with pytest.raises(UserError, match="divides by zero|no value"):
                task.read(text, Difficulty(4, 3))
            outcomes.append("failed")
            continue
        try:
            reading = task.read(text, Difficulty(4, 3))
        except UserError as error:
            assert "variables at once" in str(error), text
            continue
        assert reading.target == expected == printed_by(reading.program), text
        outcomes.append("long" if reading.program.count("\n") > 12 else "short")
    assert min(map(outcomes.count, ("failed", "long", "short"))) > 50
