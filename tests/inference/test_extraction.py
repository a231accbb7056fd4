import re

import pytest

from lte.inference.extraction import extract, is_right, is_rounded


@pytest.mark.parametrize(
    "reply, number",
    [
        ("So 5 + 706 is **711**.", "711"),
        ("```\n64\n```", "64"),
        ("It prints -41, I think.", "-41"),
        ("The result is $−41$", "-41"),
        ("It costs -$41", "-41"),
        ("答案是-41", "-41"),
        ("- 41", "41"),
        ("That is 50-41", "41"),
        ("Hmm...41", "41"),
        ("-1,234,567.", "-1234567"),
        ("1\N{NARROW NO-BREAK SPACE}234", "1234"),
        ("1, 234", "234"),
        ("About 12.5", "12.5"),
        ("12,5", "12,5"),
        ("Just .5", ".5"),
        ("3/4", "3/4"),
        ("10^{3}", "10^3"),
        ("2E+16", "2E+16"),
        (r"\boxed{3}, or rather \boxed{8}, after 2 tries", "8"),
        (r"\boxed{x_{1} = \text{-12{,}300}} in 2 steps", "-12300"),
        (r"\boxed{12\,300}", "12300"),
        (r"\boxed{-\frac{1}{2}}", "-1/2"),
        (r"\boxed{\text{no idea}} after 2 tries", ""),
        ("<think>\\boxed{5}?\nNo.</think> 7 <think>or 9</think>", "7"),
        ("<think>5, so 7", ""),
        ("5, so 7</think>I give up.", ""),
        ("", ""),
    ],
)
def test_the_rule(reply, number):
    assert extract(reply) == number


@pytest.mark.parametrize(
    "rule, number",
    [
        (r"#### (\S+)", "1204"),
        (r"Total: (\d+)|#### (\S+)", "1204"),
        (r"^\d+", "3"),
        (r"Total: (\d+)", ""),
        (r"(Total)?\d+ steps", ""),
    ],
)
def test_a_users_rule_replaces_it(rule, number):
    assert extract("3 tries. #### 7 #### 1,204. \\boxed{9} in 2 steps", re.compile(rule)) == number


@pytest.mark.parametrize(
    "number, target, right, rounded",
    [
        ("42.00", "42", True, False),
        ("042", "42", True, False),
        ("42", "042", False, False),
        ("042", "042", True, False),
        ("-0", "0", True, False),
        ("-42", "42", False, False),
        ("3e+20", str(3 * 10**20), True, False),
        ("3e+20", str(3 * 10**20 + 1), False, True),
        ("1.23E+40", "1234" + "0" * 37, False, True),
        ("3e+20", str(4 * 10**20), False, False),
        (str(10**40), str(10**40 + 1), False, False),
        ("1e" + "9" * 30, "1", False, False),
        ("", "0", False, False),
    ],
)
def test_a_number_is_right_only_if_it_is_exact(number, target, right, rounded):
    assert (is_right(number, target), is_rounded(number, target)) == (right, rounded)
