"""A trace in which each digit follows from the digits of one place, as in column arithmetic.

A step is a mark, a sign if it is negative, the digits from the units up, and a comma. Leading
zeros stay, since dropping them would mean looking ahead. A variable is copied out wherever it is
read, so no step both looks a name up and computes. The last value is the answer.
"""

import itertools
from typing import NamedTuple

from lte.tasks.base import Difficulty, Trace
from lte.tasks.language.graph import Apply, Loop, Node, Number, Variable
from lte.tasks.language.operations import Operation
from lte.tasks.language.parse import parse
from lte.tasks.language.value_trace import TraceStep, no_rule

ALPHABET = "?~&^LEG$"  # What it needs beside the program's.
STEP = r"\?[LEG]+|(\$?[a-j]|[+~=&*^tnp])-?\d+"  # A well-formed step, as a model writes it.


class _Value(NamedTuple):
    number: int
    width: int  # Its digits as written, with any leading zeros.

    @property
    def size(self) -> "_Value":
        return _Value(abs(self.number), self.width)


class _Writer:
    """Works a program out, and keeps the steps."""

    def __init__(self) -> None:
        self.steps, self._variables = list[TraceStep](), dict[Node, _Value]()

    def write(self, mark: str, description: str, number: int, width: int) -> _Value:
        digits = str(abs(number)).zfill(width)
        self.steps.append(TraceStep(description, "-" * (number < 0) + digits, mark))
        return _Value(number, len(digits))

    def compare(self, a: _Value, b: _Value) -> None:
        """At each place, writes whether a's digits up to there are Less, Equal or Greater."""
        verdict, verdicts = "E", ""
        columns = (str(abs(x.number)).zfill(x.width)[::-1] for x in (a, b))
        for x, y in itertools.zip_longest(*columns, fillvalue="0"):
            verdict = "L" if x < y else "G" if x > y else verdict
            verdicts = verdict + verdicts
        self.steps.append(TraceStep(f"compare {abs(a.number)}, {abs(b.number)}", verdicts, "?"))

    def add(self, a: _Value, symbol: str, b: _Value) -> _Value:
        """If one magnitude is taken from the other, they are compared first, to find the sign."""
        if subtracts := (a.number < 0) ^ (b.number < 0) ^ (symbol == "-"):
            self.compare(a, b)
        total = a.number + b.number if symbol == "+" else a.number - b.number
        description = f"{a.number} {symbol} {b.number}"
        return self.write("~" if subtracts else "+", description, total, max(a.width, b.width))

    def multiply(self, a: _Value, b: _Value) -> _Value:
        """For each digit of the smaller operand, writes that digit and its row; then adds them."""
        self.compare(a, b)
        times, other = sorted([b.size, a.size], key=lambda x: x.number)
        product, description = a.number * b.number, f"{a.number} * {b.number}"
        if times.number < 10:
            self.write("=", "the multiplier", times.number, 1)
            return self.write("*", description, product, other.width)
        widths = []
        for place, digit in enumerate(map(int, str(times.number)[::-1])):
            self.write("&", f"a digit of {times.number}", digit, 1)
            row = self.write("*", f"{other.number} * {digit}", other.number * digit, other.width)
            widths.append(row.width + place)
        return self.write("^", description, product, max(widths))

    def value(self, node: Node) -> _Value:
        """Works out a node's operands from left to right, and then the node."""
        if isinstance(node, Variable) and node in self._variables:
            return self.write(f"${node.name}", f"{node.name} is", *self._variables[node])
        operands = [self.value(operand) for operand in node.operands]
        match node:
            case Number(number):
                return _Value(number, len(str(abs(number))))
            case Apply(operation=Operation(symbol="*")):
                return self.multiply(*operands)
            case Apply(operation=Operation(symbol="+" | "-" as symbol)):
                return self.add(operands[0], symbol, operands[1])
            case Apply(operation=Operation(symbol="<" | ">" as symbol)):
                then, left, right, otherwise = operands
                self.compare(left, right)
                holds = left.number < right.number if symbol == "<" else left.number > right.number
                description = f"{left.number} {symbol} {right.number} is {holds}"
                mark, chosen = ("t", then) if holds else ("n", otherwise)
                return self.write(mark, description, *chosen)
            case Apply():
                no_rule(node.operation)
            case Loop(symbol=symbol, count=count):
                start, times, step = operands
                return self.add(start, symbol, self.multiply(times._replace(number=count), step))
        return operands[0]

    def assign(self, node: Variable) -> None:
        self._variables[node] = self.write(node.name, f"{node.name} =", *self.value(node))


def steps(text: str) -> list[TraceStep]:
    """Lists the steps of a program that is in the generator's spelling."""
    program, writer = parse(text, literal=True), _Writer()
    loop_starts = {node.operands[0] for node in program.variables if isinstance(node, Loop)}
    for node in program.variables:
        if node not in loop_starts:  # That is worked out with its loop.
            writer.assign(node)
    printed = writer.value(program.printed)
    if isinstance(program.printed, Number):
        writer.write("p", "print", *printed)
    return writer.steps


def max_chars(difficulty: Difficulty, multiplier_digits: int) -> int:
    """Bounds a trace. An operation takes at most ten steps, beside a row for each digit."""
    widths = (
        difficulty.length + 1 + (multiplier_digits + 1) * n for n in range(difficulty.nesting + 1)
    )
    return sum((10 + multiplier_digits) * (width + 4) for width in widths)


class ColumnTrace(Trace):
    """The `Trace` for `task.trace_format=columns`."""

    def write(self, program: str) -> str:
        return "".join(f"{mark}{self._turned(value)}," for _, value, mark in steps(program))

    def values(self, written: str) -> list[str]:
        written_steps = written.removesuffix(",").split(",") if written else []
        return [self._turned(step.removeprefix("$")[1:]) for step in written_steps]
