"""The paper's programs: `nesting` random operations, each applied to the expression so far.

Every operation works on many programs at once. It takes its operands from a `_Step` and returns
the statements that it adds and the new expression.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from lte.errors import UserError
from lte.registry import Registry
from lte.tasks import text
from lte.tasks.base import Difficulty, InThePaper, Request, Task, Trace
from lte.tasks.language.reading import read_python
from lte.tasks.language.spell import VARIABLES
from lte.tasks.language.steps import region, steps
from lte.tasks.operation import Operation
from lte.tasks.text import join


class _Expression(NamedTuple):
    code: np.ndarray
    value: np.ndarray


@dataclasses.dataclass(frozen=True)
class _Step:
    """The random choices of one operation, in the programs that drew it."""

    rng: np.random.Generator
    request: Request
    rows: np.ndarray
    so_far: _Expression | None
    variable: np.ndarray
    dtype: type
    max_multiplier: int

    def operands(self, count: int) -> list[_Expression]:
        """Fresh literals, except that the expression so far takes one slot."""
        slot = self.rng.integers(count, size=len(self.rows))
        operands, literal = [], None
        for index in range(count):
            literal = self.request.literals(self.rng, self.rows, literal)
            value: np.ndarray = literal.astype(self.dtype)
            code = text.decimal(literal)
            if self.so_far is not None:
                code = np.where(slot == index, self.so_far.code, code)
                value = np.where(slot == index, self.so_far.value, value)
            operands.append(_Expression(code, value))
        return operands

    def small(self) -> _Expression:
        usual = 4 * self.request.lengths(self.rng, self.rows)
        most = np.full_like(usual, self.max_multiplier) if self.max_multiplier else usual
        value = self.rng.integers(1, most, endpoint=True)
        if self.request.variety:  # Now and then, zero.
            value *= self.rng.random(len(value)) > self.request.variety / 8
        return _Expression(text.decimal(value), value)

    def coin(self) -> np.ndarray:
        return self.rng.random(len(self.rows)) < 0.5

    def sign(self) -> _Expression:
        plus = self.coin()
        return _Expression(np.where(plus, b"+", b"-"), np.where(plus, 1, -1))


_Result = tuple[np.ndarray | None, _Expression]


def _add(step: _Step) -> _Result:
    (a, b), sign = step.operands(2), step.sign()
    code = join(b"(", a.code, sign.code, b.code, b")")
    return None, _Expression(code, a.value + sign.value * b.value)


def _multiply(step: _Step) -> _Result:
    (a,), k = step.operands(1), step.small()
    code = np.where(
        step.coin(), join(b"(", a.code, b"*", k.code, b")"), join(b"(", k.code, b"*", a.code, b")")
    )
    return None, _Expression(code, a.value * k.value)


def _identity(step: _Step) -> _Result:
    return None, step.operands(1)[0]


def _assign(step: _Step) -> _Result:
    (a, b), sign, v = step.operands(2), step.sign(), step.variable
    code = join(b"(", v, sign.code, b.code, b")")
    return join(v, b"=", a.code, b";\n"), _Expression(code, a.value + sign.value * b.value)


def _loop(step: _Step) -> _Result:
    (a, b), k, sign, v = step.operands(2), step.small(), step.sign(), step.variable
    header = join(b"\nfor x in range(", k.code, b"):", v, sign.code, b"=")
    statements = join(v, b"=", a.code, header, b.code, b"\n")
    return statements, _Expression(v, a.value + sign.value * k.value * b.value)


def _conditional(step: _Step) -> _Result:
    (a, b, c, d), greater = step.operands(4), step.coin()
    test = join(b" if ", a.code, np.where(greater, b">", b"<"), b.code, b" else ")
    holds = np.where(greater, a.value > b.value, a.value < b.value)
    code = join(b"(", c.code, test, d.code, b")")
    return None, _Expression(code, np.where(holds, c.value, d.value))


def apply_own(operation: Operation, step: _Step) -> _Result:
    """Applies a user's operation, one program at a time."""
    slots = dict(zip(operation.operands, step.operands(len(operation.operands)), strict=True))
    if "k" in operation.slots:
        slots["k"] = step.small()
    pieces: list = [np.zeros(len(step.rows), "S1")]
    for fixed, name in operation.parts:
        pieces += [fixed.encode(), slots[name].code if name else b""]
    rows = zip(*(slot.value.tolist() for slot in slots.values()), strict=True)
    try:
        values = [int(operation.value(**dict(zip(slots, row, strict=True)))) for row in rows]
    except Exception as error:  # It is the user's code, and may raise anything.
        raise UserError(f"{operation.template} failed: {type(error).__name__}: {error}") from error
    return None, _Expression(join(*pieces), np.array(values, object))


THE_PAPERS = _add, _multiply, _identity, _assign, _loop, _conditional
OPERATIONS = Registry[Any]("operation", {own.__name__.lstrip("_"): own for own in THE_PAPERS})


def register_operation(name: str, operation: Operation) -> None:
    """Makes an operation available in `task.operations`. It is drawn only where that names it."""
    if not name.isidentifier() or OPERATIONS.get(name) in THE_PAPERS:
        raise UserError(f"an operation needs a plain name of its own, not {name!r}")
    OPERATIONS[name] = operation


def _max_value(length: int, nesting: int, max_multiplier: int = 0) -> int:
    """The loop grows a value fastest: a literal plus a multiple of the value so far."""
    value = 10**length
    for _ in range(nesting):
        value = 10**length + (max_multiplier or 4 * length) * value
    return value


def sample(
    rng: np.random.Generator,
    request: Request,
    operations: tuple = THE_PAPERS,
    max_multiplier: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Writes a program, and what it prints, for each example of the request."""
    count, depth = len(request.length), int(request.nesting.max())
    longest = int(request.length.max()) if request.redraw is None else len(request.redraw)
    is_bounded = set(operations) <= set(THE_PAPERS)
    fits = is_bounded and _max_value(longest, depth, max_multiplier) < 2**63
    dtype = np.int64 if fits else object
    names = rng.permuted(np.tile(np.array(list(VARIABLES), "S1"), (count, 1)), axis=1)
    statements, code, value = np.zeros(count, "S1"), np.zeros(count, "S1"), np.zeros(count, dtype)
    for turn in range(depth):
        choice = rng.integers(len(operations), size=count)
        for index, operation in enumerate(operations):
            rows = np.flatnonzero((choice == index) & (turn < request.nesting))
            so_far = _Expression(text.trim(code[rows]), value[rows]) if turn else None
            added, result = operation(
                _Step(rng, request, rows, so_far, names[rows, turn], dtype, max_multiplier)
            )
            code, value[rows] = text.put(code, rows, result.code), result.value
            if added is not None:
                statements = text.put(statements, rows, join(statements[rows], added))
    return join(statements, join(b"print(", code, b")")), text.decimal(value)


def max_chars(
    difficulty: Difficulty, own: tuple[Operation, ...] = (), max_multiplier: int = 0
) -> tuple[int, int]:
    """Bounds the characters of a program and of its value. `own` are users' operations."""
    literal, small = difficulty.length + 1, len(str(max_multiplier or 4 * difficulty.length))
    conditional = len("( if > else )") + 3 * literal
    loop = len("v=\nfor x in range():v+=\nv") + small + literal
    added = [len(op.fixed_text) + (len(op.operands) - 1) * literal + small for op in own]
    program = len("print()") + literal + difficulty.nesting * max(conditional, loop, *added)
    return program, len(str(-_max_value(*difficulty, max_multiplier)))


def max_trace(difficulty: Difficulty, max_multiplier: int = 0) -> int:
    """Bounds the characters of a trace. An operation writes at most four values."""
    depths = range(1, difficulty.nesting + 1)
    return sum(4 * len(f"{-_max_value(difficulty.length, n, max_multiplier)},") for n in depths)


TASK = Task(
    "program",
    text.DIGITS + VARIABLES + "lnoprstx()+-*<>=:; \n",
    sample,
    max_chars,
    Difficulty(text.MAX_DIGITS, len(VARIABLES)),
    read=read_python,
    multiline=True,
    trace=Trace(steps, max_trace),
    region=region,
    paper=InThePaper(4, "to convergence, on a grid that includes length 6, nesting 3"),
)
