"""How many calls and places a program needs. Both follow from its text, and never from a value."""

import math
import re

from lte.model.pushdown.words import WORDS_PER_CALL

_OPERAND = re.compile(rb"\d+|\b[a-z]\b")
_FUNCTION = re.compile(rb"[a-z]\(")
_SET_NAME = re.compile(rb"(?:^|:)([a-z])[-+]?=")


def calls_in(program: bytes) -> list[int]:
    """Lists the positions at which `find_words` has a call."""
    calls = [found.start() for found in re.finditer(rb"[)\n]", program)]
    return calls[:-1] if program.endswith(b"))") else calls


def calls_needed(program: bytes) -> float:
    """Returns the room, in calls, that holds a program's calls and all of its words."""
    calls = len(calls_in(program))
    words = calls + len(_OPERAND.findall(program)) + len(_FUNCTION.findall(program))
    return max(calls, words / WORDS_PER_CALL, 1)


def count_products(text: bytes) -> int:
    """Counts the products and the loops."""
    return text.count(b"*") + text.count(b"range")


def places_needed(program: bytes) -> int:
    """Bounds the digits of any number in a program, whatever digits its literals have."""
    most, sizes = 1, dict[bytes, int]()
    for line in program.split(b"\n"):
        operands = sorted(sizes.get(word, len(word)) for word in _OPERAND.findall(line))
        factors = 1 + count_products(line)
        size = sum(operands[-factors:]) + line.count(b"+") + line.count(b"-")
        sizes |= dict.fromkeys(_SET_NAME.findall(line), size)
        most = max(most, size)
    return most


def longest_literals(program: bytes) -> tuple[int, int]:
    """Counts the digits of the longest literal, and of the longest that multiplies a longer one."""
    factors = re.findall(rb"(\d+)\*-?(\d+)", program)
    multiplier = max((min(map(len, pair)) for pair in factors), default=0)
    return max(map(len, re.findall(rb"\d+", program)), default=0), multiplier


def rounded_up(size: float) -> int:
    """Returns the next of 8, 12, 16, 24, 32, 48 and so on, so that few shapes are compiled."""
    power = 2 ** math.ceil(math.log2(max(size, 8)))
    return power * 3 // 4 if 8 < size <= power * 3 // 4 else power
