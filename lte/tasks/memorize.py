"""Memorization: digits in, the same digits out."""

import numpy as np

from lte.tasks import text
from lte.tasks.base import Difficulty, Request, Task


def sample(rng: np.random.Generator, request: Request) -> tuple[np.ndarray, np.ndarray]:
    width = request.length.max()
    digits = rng.integers(ord("0"), ord("9"), (len(request.length), width), np.uint8, endpoint=True)
    digits[np.arange(width) >= request.length[:, None]] = 0
    return text.from_matrix(digits), text.from_matrix(digits)


def max_chars(difficulty: Difficulty) -> tuple[int, int]:
    return difficulty.length, difficulty.length


TASK = Task("memorize", text.DIGITS, sample, max_chars, Difficulty(1000, 1))
