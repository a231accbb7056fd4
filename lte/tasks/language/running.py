"""Works out what a program prints, as CPython would, within limits on its steps and digits."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

from lte.errors import UserError
from lte.tasks.language.refusals import (
    INEXACT,
    MAX_DIGITS,
    ROUNDS,
    not_whole,
    too_long,
    wrong_range,
)
from lte.tasks.language.statements import (
    EXACT_DIVISION,
    Assign,
    Block,
    Call,
    Compare,
    Expression,
    For,
    If,
    Name,
    Print,
    While,
)

MAX_STEPS = 500_000  # Each statement that runs is a step, and so is each operation in it.
_BITS_IN_A_STEP = 256  # An operation on long numbers counts as several.
_SHORT = 2**_BITS_IN_A_STEP

Number = int | float  # A float is always whole.


def _divide_exactly(left: Number, right: Number) -> Number:
    quotient, rest = divmod(left, right)
    if rest:
        raise UserError(not_whole(left, right))
    return quotient


def _divide(left: Number, right: Number) -> float:
    if abs(quotient := _divide_exactly(left, right)) > INEXACT:
        raise UserError(ROUNDS)
    return float(quotient)


def _power(base: Number, exponent: Number) -> Number:
    if abs(base) <= 1 and abs(exponent) > 3:  # Only the exponent's sign and parity matter.
        exponent = (2 + exponent % 2) * (1 if exponent > 0 else -1)
    elif abs(base) > 1 and exponent < 0:
        raise UserError(f"{int(base)} ** {int(exponent)} is not a whole number")
    elif abs(base) > 1 and exponent > (MAX_DIGITS + 1) / math.log10(abs(base)):
        raise UserError(too_long())
    return base**exponent


_OPERATORS: dict[Any, Callable[..., Number]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv,
    "%": operator.mod, "/": _divide, EXACT_DIVISION: _divide_exactly, "**": _power,
    "max": max, "min": min, "abs": abs,
}  # fmt: skip
_COMPARISONS = {
    "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


class Run:
    """One run of a program. A `UserError` gives the line and the reason if it has no answer.

    Attributes:
      printed: Its answer.
      statements: How many ran. A loop's head counts each time that it is reached.
      steps: Those, and their operations.
      turns: The most that any loop took.
      decisions: In order, `branch` for each `if` that it reached and `loop` for each that it left.
    """

    def __init__(
        self, program: Block, max_steps: int = MAX_STEPS, max_digits: int = MAX_DIGITS
    ) -> None:
        self.statements = self.turns = self.steps = self._line = 0
        self.decisions = list[str]()
        self._max_steps, self._max_digits = max_steps, max_digits
        self._too_long = 10**max_digits
        self._usual = min(self._too_long, _SHORT)  # A smaller integer needs no closer look.
        self._variables, self._output = dict[Name, Number](), list[Number]()
        try:
            self.execute(program)
        except ZeroDivisionError:
            raise UserError(f"line {self._line}: it divides by zero") from None
        except OverflowError:
            raise UserError(f"line {self._line}: {ROUNDS}") from None
        except UserError as error:
            raise UserError(f"line {self._line}: {error}") from None
        if not self._output:
            raise UserError("the program ends without printing anything")
        self.printed = int(self._output[0])

    def reach(self, line: int) -> None:
        """Counts a statement."""
        self._line = line
        self.statements += 1
        self.steps += 1
        if self.steps > self._max_steps:
            raise UserError(f"the program is still running after {self._max_steps:,} steps")

    def is_overruled(self, decision: str) -> bool:
        """Notes a decision. A subclass may return True, to make it go the other way."""
        self.decisions.append(decision)
        return False

    def apply(self, operator: Any, operands: list[Number]) -> Number:
        """Works out one of our operators."""
        value = _OPERATORS[operator](*operands)
        if type(value) is float or abs(value) >= self._usual or abs(operands[0]) >= _SHORT:
            self._check(value, operands)
        return value

    def execute(self, block: Block) -> None:
        """Runs some statements."""
        for statement in block:
            self.reach(statement.line)
            if type(statement) is Assign:
                values = [*map(self.value, statement.values)]
                self.steps += len(values) - 1
                self._variables.update(zip(statement.names, values, strict=True))
            elif type(statement) is If:
                holds = bool(self.value(statement.test)) != self.is_overruled("branch")
                self.execute(statement.body if holds else statement.otherwise)
            elif type(statement) is While:
                self._loop(statement, self._turns_of_while(statement))
            elif type(statement) is For:
                self._loop(statement, self._turns_of_for(statement))
            elif type(statement) is Print:
                if self._output:
                    raise UserError("a program prints once, and this would be a second time")
                self._output.append(self.value(statement.value))

    def _loop(self, loop: While | For, turns: Iterator[None]) -> None:
        for turn, _ in enumerate(turns, 1):
            self.turns = max(self.turns, turn)
            self.execute(loop.body)
            self.reach(loop.line)

    def _turns_of_while(self, loop: While) -> Iterator[None]:
        while self.value(loop.test):
            yield
        if self.is_overruled("loop"):
            yield

    def _turns_of_for(self, loop: For) -> Iterator[None]:
        bounds: list[Any] = [*map(self.value, loop.bounds)]
        if problem := wrong_range(bounds, has_float=float in map(type, bounds)):
            raise UserError(problem)
        counts = range(*bounds)
        self.steps += len(bounds)
        for count in counts:
            self._variables[loop.counter] = count
            yield
        if self.is_overruled("loop"):
            self._variables[loop.counter] = counts.start + len(counts) * counts.step
            yield

    def value(self, expression: Expression) -> Any:
        """Works out an expression or a test."""
        if type(expression) is Name:
            if expression not in self._variables:
                raise UserError(f"{expression!r} has no value here")
            return self._variables[expression]
        if type(expression) is Call:
            self.steps += 1
            if expression.operator not in _OPERATORS:
                return self._special(expression)
            return self.apply(expression.operator, [*map(self.value, expression.operands)])
        return self._compare(expression) if type(expression) is Compare else expression

    def _compare(self, chain: Compare) -> bool:
        left = self.value(chain.operands[0])
        for sign, operand in zip(chain.signs, chain.operands[1:], strict=True):
            self.steps += 1
            if not _COMPARISONS[sign](left, left := self.value(operand)):
                return False
        return True

    def _special(self, expression: Call) -> Any:
        """Works out what need not read all of its operands, or else a user's operation."""
        kind, operands = expression
        if not isinstance(kind, str):
            values = [int(self.value(operand)) for operand in operands]
            self._check(value := kind.apply(values), values)
            return value
        if kind == "if":
            return self.value(operands[1] if self.value(operands[0]) else operands[2])
        if kind == "not":
            return not self.value(operands[0])
        self.steps += len(operands) - 2
        return (all if kind == "and" else any)(map(self.value, operands))

    def _check(self, value: Number, operands: list[Any]) -> None:
        """Refuses a result that is too long, or that Python would round."""
        if type(value) is float:
            rounded = (value, *operands) if float in map(type, operands) else (value,)
            if max(map(abs, rounded)) >= INEXACT:
                raise UserError(ROUNDS)
        elif abs(value) >= self._too_long:
            raise UserError(too_long(self._max_digits))
        self.steps += int(max(abs(value), abs(operands[0]))).bit_length() // _BITS_IN_A_STEP
