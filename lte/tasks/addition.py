"""Addition: `print(A+B)`."""

import numpy as np

from lte.tasks import text
from lte.tasks.base import Difficulty, InThePaper, Request, Task, Trace
from lte.tasks.language.graph import Apply, Node, Number, Variable
from lte.tasks.language.operations import Operation
from lte.tasks.language.reading import PYTHON, Reading, parse_or_decline, read_foreign
from lte.tasks.language.value_trace import STEP, steps


def sample(rng: np.random.Generator, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """Writes a sum, and its value, for each example of the request."""
    a = request.literals(rng)
    b = request.literals(rng, beside=a)
    return text.join(b"print(", text.decimal(a), b"+", text.decimal(b), b")"), text.decimal(a + b)


def max_chars(difficulty: Difficulty) -> tuple[int, int]:
    """Bounds the characters of a sum and of its value."""
    digits = difficulty.length + 1
    return len("print(+)") + 2 * digits, digits


def _plain(node: Node) -> Node:
    return _plain(node.operands[0]) if type(node) is Variable else node


def read(text: str, trained: Difficulty) -> Reading:
    """Respells a user's sum as `print(A+B)`."""
    match total := _plain(parse_or_decline(text).printed), [*map(_plain, total.operands)]:
        case Apply(operation=Operation(symbol="+")), [Number(a), Number(b)]:
            return PYTHON.read(text, trained)._replace(program=f"print({a}+{b})")
    return read_foreign(text, "addition")


TASK = Task(
    "addition",
    text.DIGITS + "print(+)",
    sample,
    max_chars,
    Difficulty(text.MAX_DIGITS, 1),
    read=read,
    multiline=True,
    trace=Trace(steps, lambda difficulty: difficulty.length + 2, step_pattern=STEP),
    region=PYTHON.region,
    paper=InThePaper(6, "on lengths 4-9"),
)
