import re

import numpy as np
import pytest

from lte.data.sampling import held_out
from lte.tasks import TASKS, Difficulty, Request, text
from tests.helpers import printed_by


@pytest.mark.parametrize(
    "name, length, nesting",
    [("program", *cell) for cell in [(1, 1), (2, 10), (6, 4), (9, 6), (17, 1), (18, 1), (18, 10)]]
    + [("addition", 1, 1), ("addition", 18, 1)],
)
def test_targets_are_what_cpython_prints(name, length, nesting):
    for example in held_out(name, Difficulty(length, nesting), "train", 400).rows():
        assert example["target"] == printed_by(example["program"])


def test_the_six_operations_are_equally_likely():
    programs = [e["program"] for e in held_out("program", Difficulty(5, 1), "train", 12000).rows()]
    n = r"\d+"
    forms = [
        rf"print\(\({n}[-+]{n}\)\)",
        rf"print\(\({n}\*{n}\)\)",
        rf"print\({n}\)",
        rf"([a-j])={n};\nprint\(\(\1[-+]{n}\)\)",
        rf"([a-j])={n}\nfor x in range\({n}\):\1[-+]={n}\nprint\(\1\)",
        rf"print\(\({n} if {n}[<>]{n} else {n}\)\)",
    ]
    counts = [sum(bool(re.fullmatch(form, program)) for program in programs) for form in forms]
    assert sum(counts) == 12000
    np.testing.assert_allclose(counts, 2000, atol=150)
    trips = {int(k) for k in re.findall(r"range\((\d+)", "".join(programs))}
    assert trips == set(range(1, 21))


def test_literals_include_both_ends():
    assert set(text.literals(np.random.default_rng(0), np.ones(500, int))) == set(range(1, 11))


def test_decimal_agrees_with_str():
    values = [0, 1, -1, 9999, 10000, -10001, 10**8, 2**63 - 1, -(2**63) + 1]
    assert text.decimal(np.array(values)).tolist() == [b"%d" % value for value in values]


def test_memorization_copies_digits_and_keeps_leading_zeros():
    examples = held_out("memorize", Difficulty(7, 1), "test", 200).rows()
    assert all(
        re.fullmatch(r"\d{7}", e["program"]) and e["program"] == e["target"] for e in examples
    )
    assert any(e["target"].startswith("0") for e in examples)


@pytest.mark.parametrize("redraw, mixed", [(None, False), (np.full(9, 1 / 9), True)])
def test_redraw_gives_operands_their_own_lengths(redraw, mixed):
    request = Request(np.full(200, 9), np.ones(200, int), redraw)
    programs, _ = TASKS["addition"].sample(np.random.default_rng(0), request)
    gaps = [len(a) - len(b) for a, b in (re.findall(rb"\d+", program) for program in programs)]
    assert (np.std(gaps) > 2) == mixed
