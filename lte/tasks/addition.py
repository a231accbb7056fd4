"""Addition: `print(A+B)`."""

import numpy as np

from lte.tasks import text
from lte.tasks.base import Difficulty, InThePaper, Request, Task, Trace
from lte.tasks.language.parse import parse
from lte.tasks.language.reading import Reading, read_foreign, read_python
from lte.tasks.language.spell import Spelling
from lte.tasks.language.steps import region, steps


def sample(rng: np.random.Generator, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """Writes a sum, and its value, for each example of the request."""
    a = request.literals(rng)
    b = request.literals(rng, beside=a)
    return text.join(b"print(", text.decimal(a), b"+", text.decimal(b), b")"), text.decimal(a + b)


def max_chars(difficulty: Difficulty) -> tuple[int, int]:
    """Bounds the characters of a sum and of its value."""
    digits = difficulty.length + 1
    return len("print(+)") + 2 * digits, digits


def read(text: str, trained: Difficulty) -> Reading:
    """Respells a user's sum as `print(A+B)`."""
    if addition := Spelling(parse(text)).as_addition():
        return read_python(text, trained)._replace(program=addition)
    return read_foreign(text, "addition")


TASK = Task(
    "addition",
    text.DIGITS + "print(+)",
    sample,
    max_chars,
    Difficulty(text.MAX_DIGITS, 1),
    read=read,
    multiline=True,
    trace=Trace(steps, lambda difficulty: difficulty.length + 2),
    region=region,
    paper=InThePaper(6, "on lengths 4-9"),
)
