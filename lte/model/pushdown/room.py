"""How many calls, steps and places a program needs.

To answer it, they follow from its text alone. In training, its true values decide whether it fits
the room that the whole run has. They never reach the network, and never set one batch's room.
"""

import math
import re

import numpy as np

from lte.data.sampling import Examples
from lte.model.pushdown.words import WORDS_PER_CALL
from lte.tasks import Task
from lte.tasks.imperative.generator import SPARE_DIGITS
from lte.tasks.imperative.steps import true_steps

_OPERAND = re.compile(rb"\d+|\b[a-z]\b")
_FUNCTION = re.compile(rb"[a-z]\(")
_SET_NAME = re.compile(rb"(?:^|:)([a-z])[-+]?=")
_DIVISION = re.compile(rb"[/%]")
LEAST_FOR_BLOCKS = 24  # Places.


def calls_in(program: bytes) -> list[int]:
    """Lists the positions at which `find_words` has a call."""
    calls = [found.start() for found in re.finditer(rb"[)\n]", program)]
    return calls[:-1] if program.endswith(b"))") else calls


def calls_needed(program: bytes) -> float:
    """Returns the room, in calls, that holds a program's calls and all of its words."""
    calls = len(calls_in(program))
    words = calls + len(_OPERAND.findall(program)) + len(_FUNCTION.findall(program))
    return max(calls, words / WORDS_PER_CALL, 1)


def has_blocks(program: bytes) -> bool:
    """Tells whether any line starts a block."""
    return b":\n" in program


def count_products(text: bytes) -> int:
    """Counts the products and the loops of one line."""
    return text.count(b"*") + text.count(b"range")


def is_slow(program: bytes) -> bool:
    """Tells whether a program's cost grows faster than its numbers' length."""
    return bool(count_products(program) or _DIVISION.search(program) or has_blocks(program))


def steps_needed(program: bytes) -> int:
    """Bounds the calls that a true run of a program with blocks takes."""
    lines = program.split(b"\n")
    return sum(lines[step.line].count(b")") + 1 for step in true_steps(program.decode()))


def places_needed(program: bytes) -> int:
    """Bounds the digits of any number in a program, whatever digits its literals have.

    The text of a program with blocks sets no bound, so for that this is only a first guess.
    """
    if has_blocks(program):
        return max(2 * (_longest_literals(program)[0] + SPARE_DIGITS), LEAST_FOR_BLOCKS)
    most, sizes = 1, dict[bytes, int]()
    for line in program.split(b"\n"):
        operands = sorted(sizes.get(word, len(word)) for word in _OPERAND.findall(line))
        factors = 1 + count_products(line)
        size = sum(operands[-factors:]) + line.count(b"+") + line.count(b"-")
        sizes |= dict.fromkeys(_SET_NAME.findall(line), size)
        most = max(most, size)
    return most + bool(_DIVISION.search(program))  # A divisor's rows have one place more.


def _longest_literals(program: bytes) -> tuple[int, int]:
    """Counts the digits of the longest literal, and of the longest multiplier or divisor."""
    factors = re.findall(rb"(\d+)\*-?(\d+)", program)
    sizes = [min(map(len, pair)) for pair in factors]
    multiplier = max([*sizes, *map(len, re.findall(rb"[/%]-?(\d+)", program))], default=0)
    return max(map(len, re.findall(rb"\d+", program)), default=0), multiplier


def to_train_on(task: Task, examples: Examples) -> np.ndarray:
    """Returns a row for each example: the calls, digits and multiplier's digits that it needs.

    Where the task cannot work out the values on the way, the literals and the answer decide.
    """
    needs = []
    for program, target in zip(examples.program, examples.target, strict=True):
        digits, multiplier = task.magnitudes(program.decode()) or _longest_literals(program)
        needs.append((calls_needed(program), max(digits, len(target.lstrip(b"-"))), multiplier))
    return np.array(needs)


def rounded_up(size: float) -> int:
    """Returns the next of 8, 12, 16, 24, 32, 48 and so on, so that few shapes are compiled."""
    power = 2 ** math.ceil(math.log2(max(size, 8)))
    return power * 3 // 4 if 8 < size <= power * 3 // 4 else power
