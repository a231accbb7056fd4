"""Programs as people write them, for `task.shape=free`.

Any operand may be computed, a variable is read any number of times, and a literal may be zero or
negative. `nesting` counts the sums, products, conditionals and loops.
"""

import random

import numpy as np

from lte.tasks.base import Difficulty, Request
from lte.tasks.language.spell import MAX_INPUTS, VARIABLES

_KINDS = ["add"] * 5 + ["multiply"] * 3 + ["conditional"] * 2
Expression = tuple[str, int]  # Its text and its value.


class _Writer:
    """Writes one program."""

    def __init__(self, rng: random.Random, length: int, most: int, variety: float) -> None:
        self.rng, self.length, self.most, self.variety = rng, length, most, variety
        self.lines, self.variables, self.last = list[str](), list[Expression](), 1

    def literal(self) -> Expression:
        rng = self.rng
        top = 10 ** (self.length if rng.random() < 0.5 else rng.randint(1, self.length))
        value = rng.randrange(top)
        if rng.random() < self.variety:  # As in `text.typical`.
            unit = 10 ** rng.randrange(len(str(top)) - 1)
            near, rest = self.last + rng.randint(-1, 1) * unit, top - self.last % top
            kinds = [
                0,
                value // unit * unit,
                value // unit * unit - 1,
                top // unit,
                top // unit - 1,
            ]
            value = min(max(rng.choice([*kinds, self.last, near, rest, rest - 1]), 0), top)
        self.last = value
        value = -value if rng.random() < 0.08 else value
        return str(value), value

    def leaf(self) -> Expression:
        if self.variables and self.rng.random() < 0.6:
            return (
                self.variables[-1] if self.rng.random() < 0.3 else self.rng.choice(self.variables)
            )
        return self.literal()

    def small(self, operations: int, least: int) -> Expression:
        """A multiplier or a loop's count: an expression whose value is from `least` to `most`."""
        rng, length = self.rng, self.length
        for attempt in range(100):
            self.length = min(length, rng.choice([1, 1, 2, 2, length]))
            text, value = self.expression(operations)
            self.length = length
            is_plain = text.lstrip("-").isdigit()
            if least <= value <= self.most and not is_plain:
                return text, value
            if not operations and (is_plain or attempt > 2):
                break
        value = rng.randint(0, min(self.most, 9) if rng.random() < 0.35 else self.most)
        value = -value if least < 0 and rng.random() < 0.08 else value
        return str(value), value

    def shares(self, operations: int, slots: int) -> list[int]:
        """Deals operations out to slots at random."""
        dealt = [self.rng.randrange(slots) for _ in range(operations)]
        return [dealt.count(slot) for slot in range(slots)]

    def expression(self, operations: int) -> Expression:
        if not operations:
            return self.leaf()
        rng, kind = self.rng, self.rng.choice(_KINDS)
        if kind == "conditional":
            (c, then), (a, left), (b, right), (d, otherwise) = map(
                self.expression, self.shares(operations - 1, 4)
            )
            symbol = rng.choice("<>")
            holds = left < right if symbol == "<" else left > right
            return f"({c} if {a}{symbol}{b} else {d})", then if holds else otherwise
        first = rng.randrange(operations)
        if kind == "multiply":
            fewer, more = sorted([first, operations - 1 - first], reverse=rng.random() < 0.2)
            factors = [self.small(fewer, -self.most), self.expression(more)]
            (a, left), (b, right) = rng.sample(factors, 2)
            return f"({a}*{b})", left * right
        (a, left), (b, right) = self.expression(first), self.expression(operations - 1 - first)
        return (f"({a}+{b})", left + right) if rng.random() < 0.5 else (f"({a}-{b})", left - right)

    def statement(self, name: str, operations: int) -> None:
        if operations and self.rng.random() < 0.4:
            shares = self.shares(operations - 1, 3)
            (start, value), (count, times) = self.expression(shares[0]), self.small(shares[1], 0)
            (step, amount), symbol = self.expression(shares[2]), self.rng.choice("+-")
            self.lines += [f"{name}={start}", f"for x in range({count}):{name}{symbol}={step}"]
            value += times * amount * (1 if symbol == "+" else -1)
        else:
            text, value = self.expression(operations)
            if not operations and self.rng.random() < 0.3:  # Something to multiply by.
                text, value = self.small(0, 0)
            self.lines.append(f"{name}={text};")
        self.variables.append((name, value))

    def program(self, operations: int) -> tuple[str, str]:
        rng = self.rng
        statements = rng.choice([0, 0, 1, 1, 2, 3, operations])
        *shares, last = self.shares(operations, statements + 1)
        inputs = [0] * rng.choice([0, 0, 0, 0, 0, 1, 1, 2, 2, 2, 3, MAX_INPUTS])
        shares = inputs + [share for share in shares if share]
        if rng.random() < 0.2:
            rng.shuffle(shares)
        for name, share in zip(rng.sample(VARIABLES, len(shares)), shares, strict=True):
            self.statement(name, share)
        text, value = self.expression(last) if last or rng.random() < 0.1 else self.variables[-1]
        return "\n".join([*self.lines, f"print({text})"]), str(value)


def sample(
    rng: np.random.Generator, request: Request, max_multiplier: int
) -> tuple[np.ndarray, np.ndarray]:
    """Writes a program, and what it prints, for each example of the request."""
    quick_rng = random.Random(int(rng.integers(2**63)))  # Far faster for one number at a time.
    examples = [
        _Writer(quick_rng, length, max_multiplier or 4 * length, request.variety).program(nesting)
        for length, nesting in zip(request.length.tolist(), request.nesting.tolist(), strict=True)
    ]
    programs, targets = zip(*examples, strict=True) if examples else ((), ())
    return np.array(programs, bytes), np.array(targets, bytes)


LIMIT = Difficulty(100, len(VARIABLES) - MAX_INPUTS)


def max_chars(difficulty: Difficulty, max_multiplier: int) -> tuple[int, int]:
    """Bounds the characters of a program and of its value."""
    most = max_multiplier or 4 * difficulty.length
    literal = max(difficulty.length + 1, len(str(most))) + 1
    operation = len("v=\nfor x in range():v+=\n") + 3 * literal
    program = len("print()") + literal + MAX_INPUTS * (literal + 4) + difficulty.nesting * operation
    return program, len(str(-max(10**difficulty.length, most) * (most + 1) ** difficulty.nesting))
