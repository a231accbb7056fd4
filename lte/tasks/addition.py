"""Addition: `print(A+B)`."""

import numpy as np

from lte.tasks import text
from lte.tasks.base import Difficulty, Request, Task


def sample(rng: np.random.Generator, request: Request) -> tuple[np.ndarray, np.ndarray]:
    a, b = (text.literals(rng, request.lengths(rng)) for _ in range(2))
    return text.join(b"print(", text.decimal(a), b"+", text.decimal(b), b")"), text.decimal(a + b)


def max_chars(difficulty: Difficulty) -> tuple[int, int]:
    digits = difficulty.length + 1
    return len("print(+)") + 2 * digits, digits


TASK = Task("addition", text.DIGITS + "print(+)", sample, max_chars, Difficulty(text.MAX_DIGITS, 1))
