"""Memorization: digits in, the same digits out."""

import re

import numpy as np

from lte.tasks import text
from lte.tasks.base import Difficulty, InThePaper, Request, Task
from lte.tasks.language.reading import Reading, read_foreign
from lte.tasks.language.source import MAX_CHARS


def sample(rng: np.random.Generator, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """Writes random digits, as both input and target, for each example of the request."""
    width = request.length.max()
    digits = rng.integers(ord("0"), ord("9"), (len(request.length), width), np.uint8, endpoint=True)
    digits[np.arange(width) >= request.length[:, None]] = 0
    return text.from_matrix(digits), text.from_matrix(digits)


def max_chars(difficulty: Difficulty) -> tuple[int, int]:
    """Returns the characters of an input and of a target."""
    return difficulty.length, difficulty.length


def read(text: str, trained: Difficulty) -> Reading:
    """Takes a user's digits as they are."""
    digits = text.strip()
    if not re.fullmatch(f"[0-9]{{1,{MAX_CHARS}}}", digits):
        return read_foreign(text, "memorize")
    warning = f"it has {len(digits)} digits; training went up to length {trained.length}"
    return Reading(digits, digits, [warning] if len(digits) > trained.length else [])


_SCALE = "for 20 epochs of 500,000 examples or to convergence, on lengths 5-65"
TASK = Task("memorize", text.DIGITS, sample, max_chars, read=read, paper=InThePaper(7, _SCALE))
