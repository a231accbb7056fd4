"""The paper's programs: `nesting` random operations, each applied to the expression so far.

Each operation is drawn and written for many programs at once.
"""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lte.errors import UserError
from lte.tasks import text
from lte.tasks.base import Difficulty, Request
from lte.tasks.language.operations import Operation
from lte.tasks.language.spell import VARIABLES
from lte.tasks.text import join

LIMIT = Difficulty(text.MAX_DIGITS, len(VARIABLES))


class _Expression(NamedTuple):
    code: np.ndarray
    value: np.ndarray


@dataclasses.dataclass(frozen=True)
class _Draw:
    """The random choices of one operation, in the programs that drew it."""

    rng: np.random.Generator
    request: Request
    rows: np.ndarray
    so_far: _Expression | None
    dtype: type
    max_multiplier: int

    def coin(self) -> np.ndarray:
        return self.rng.random(len(self.rows)) < 0.5

    def operands(self, operation: Operation) -> dict[str, _Expression]:
        """Draws fresh literals, except that the expression so far takes one slot."""
        names = operation.order or [name for name in operation.slots if name != "k"]
        taken = np.array([*names])[self.rng.integers(len(names), size=len(self.rows))]
        literals, last = {}, None
        for name in names:
            literals[name] = last = self.request.literals(self.rng, self.rows, last)
        if operation.ties:  # A literal takes the other side's value, if that could be a literal.
            other, top = literals["A"], 10 ** self.request.length[self.rows]
            if self.so_far is not None:
                other = np.where(np.isin(taken, ["A", "B"]), self.so_far.value, other)
            is_tied = self.coin() & (other > 0) & (other <= top)
            literals |= {name: np.where(is_tied, other, literals[name]) for name in "AB"}
        operands = {}
        for name, literal in literals.items():
            value: np.ndarray = literal.astype(self.dtype)
            code = text.decimal(literal)
            if self.so_far is not None:
                code = np.where(taken == name, self.so_far.code, code)
                value = np.where(taken == name, self.so_far.value, value)
            operands[name] = _Expression(code, value)
        return operands

    def small(self, operation: Operation) -> _Expression:
        usual = 4 * self.request.lengths(self.rng, self.rows)
        most = np.full_like(usual, self.max_multiplier) if self.max_multiplier else usual
        value = self.rng.integers(1, most, endpoint=True)
        if self.request.variety:  # Now and then zero, unless the operation divides by it.
            with contextlib.suppress(UserError):
                operation.apply([int(name != "k") for name in operation.slots])
                value *= self.rng.random(len(value)) > self.request.variety / 8
        return _Expression(text.decimal(value), value)

    def apply(self, operation: Operation, variable: np.ndarray) -> Iterator[tuple]:
        """Yields, for each form, the rows that drew it, their new lines and their values."""
        slots = self.operands(operation) | {"v": _Expression(variable, variable)}
        if "k" in operation.slots:
            slots["k"] = self.small(operation)
        is_first = self.coin() if operation.twin else np.ones(len(self.rows), bool)
        for form, own in zip(operation.forms, (is_first, ~is_first), strict=False):
            values = {name: slots[name].value[own] for name in form.slots}
            if form.on_arrays:
                value: np.ndarray = np.asarray(form.value(**values))
            else:
                rows = zip(*(column.tolist() for column in values.values()), strict=True)
                value = np.array([form.apply(row) for row in rows], object)
            codes = {name: slot.code[own] for name, slot in slots.items()}
            yield self.rows[own], *_fill(form, codes), value


def _fill(form: Operation, codes: dict[str, np.ndarray]) -> tuple[np.ndarray | None, np.ndarray]:
    """Writes a template out, as the statements that it adds and the new expression."""
    statements, pieces = list[np.ndarray | bytes](), list[np.ndarray | bytes]()
    for fixed, name in form.parts:
        if "\n" in fixed and "{v}" in form.template:
            before, _, fixed = fixed.rpartition("\n")
            statements, pieces = [*statements, *pieces, f"{before}\n".encode()], []
        pieces += [fixed.encode()] if fixed else []
        pieces += [codes[name]] if name else []
    return join(*statements) if statements else None, join(*pieces)


def _max_value(length: int, nesting: int, max_multiplier: int) -> int:
    """The loop grows a value fastest: a literal plus a multiple of the value so far."""
    value = 10**length
    for _ in range(nesting):
        value = 10**length + (max_multiplier or 4 * length) * value
    return value


def sample(
    rng: np.random.Generator, request: Request, operations: Sequence[Operation], max_multiplier: int
) -> tuple[np.ndarray, np.ndarray]:
    """Writes a program, and what it prints, for each example of the request."""
    count, depth = len(request.length), int(request.nesting.max())
    longest = int(request.length.max()) if request.redraw is None else len(request.redraw)
    is_bounded = all(operation.on_arrays for operation in operations)
    fits = is_bounded and _max_value(longest, depth, max_multiplier) < 2**63
    dtype = np.int64 if fits else object
    names = rng.permuted(np.tile(np.array(list(VARIABLES), "S1"), (count, 1)), axis=1)
    statements, code, value = np.zeros(count, "S1"), np.zeros(count, "S1"), np.zeros(count, dtype)
    for turn in range(depth):
        choice = rng.integers(len(operations), size=count)
        for index, operation in enumerate(operations):
            rows = np.flatnonzero((choice == index) & (turn < request.nesting))
            so_far = _Expression(text.trim(code[rows]), value[rows]) if turn else None
            draw = _Draw(rng, request, rows, so_far, dtype, max_multiplier)
            for own, added, new_code, new_value in draw.apply(operation, names[rows, turn]):
                code, value[own] = text.put(code, own, new_code), new_value
                if added is not None:
                    statements = text.put(statements, own, join(statements[own], added))
    return join(statements, join(b"print(", code, b")")), text.decimal(value)


def max_chars(
    difficulty: Difficulty, own: Sequence[Operation], max_multiplier: int
) -> tuple[int, int]:
    """Bounds the characters of a program and of its value. `own` are beyond the paper's."""
    literal, small = difficulty.length + 1, len(str(max_multiplier or 4 * difficulty.length))
    conditional = len("( if > else )") + 3 * literal
    loop = len("v=\nfor x in range():v+=\nv") + small + literal
    added = [len(op.fixed_text) + (len({*op.slots} - {"k"}) - 1) * literal + small for op in own]
    program = len("print()") + literal + difficulty.nesting * max(conditional, loop, *added)
    return program, len(str(-_max_value(*difficulty, max_multiplier)))


def max_trace(difficulty: Difficulty, max_multiplier: int) -> int:
    """Bounds the characters of a trace. An operation writes at most four values."""
    depths = range(1, difficulty.nesting + 1)
    return sum(4 * len(f"{-_max_value(difficulty.length, n, max_multiplier)},") for n in depths)
