"""Programs as people write them, for `task.shape=free` and `typed`.

Any operand may be computed, a variable is read any number of times, and a literal may be zero or
negative. `nesting` counts the sums, products, conditionals and loops.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lte.errors import UserError
from lte.tasks import chain, text
from lte.tasks.base import Difficulty, Request
from lte.tasks.language.operations import THE_PAPERS, Operation
from lte.tasks.language.spell import VARIABLES

_MAX_INPUTS = 4  # The variables that are given a number or another variable.
LIMIT = Difficulty(100, len(VARIABLES) - _MAX_INPUTS)
Expression = tuple[str, int]  # Its text and its value.


class Mixture(NamedTuple):
    """The operations to draw, each listed as often as it is drawn."""

    in_chains: Sequence[Operation]
    in_expressions: Sequence[Operation]
    has_loops: bool
    reuses_names: bool

    @classmethod
    def of(cls, named: Sequence[Operation], reuses_names: bool) -> "Mixture":
        """Takes those of `task.operations`, or if it names none, the paper's."""
        if not named:
            usual = ["add"] * 5 + ["multiply"] * 3 + ["conditional"] * 2
            plain = [THE_PAPERS[name] for name in usual]
            return cls([*THE_PAPERS.values()], plain, True, reuses_names)
        plain = [one for one in named if one.fixed_text and "{v}" not in one.template]
        if not plain:
            raise UserError(f"free programs need an expression beside {named[0].label!r}, as add")
        return cls(named, plain, THE_PAPERS["loop"] in named, reuses_names)


class _Writer:
    """Writes one program."""

    def __init__(
        self, rng: random.Random, mixture: Mixture, length: int, most: int, variety: float
    ) -> None:
        self.rng, self.length, self.most, self.variety = rng, length, most, variety
        self.mixture = mixture
        self.lines, self.variables, self.last = list[str](), list[Expression](), 1

    def literal(self) -> Expression:
        rng = self.rng
        top = 10 ** (self.length if rng.random() < 0.5 else rng.randint(1, self.length))
        value = rng.randrange(top)
        if rng.random() < self.variety:  # As in `text.typical`.
            unit = 10 ** rng.randrange(len(str(top)) - 1)
            near, rest = self.last + rng.randint(-1, 1) * unit, top - self.last % top
            rounded, power = value // unit * unit, top // unit
            kinds = [0, rounded, rounded - 1, power, power - 1, self.last, near, rest, rest - 1]
            value = min(max(rng.choice(kinds), 0), top)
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

    def operands(self, operation: Operation, count: int) -> tuple[Operation, list[Expression]]:
        """Draws a form of an operation, and operands for it that have `count` operations in all."""
        rng, forms = self.rng, operation.forms
        if operation.template == THE_PAPERS["multiply"].template:
            first = rng.randrange(count + 1)
            fewer, more = sorted([first, count - first], reverse=rng.random() < 0.2)
            return operation, rng.sample([self.small(fewer, -self.most), self.expression(more)], 2)
        if operation.template == THE_PAPERS["add"].template:
            first = rng.randrange(count + 1)
            terms = [self.expression(first), self.expression(count - first)]
            return forms[0] if rng.random() < 0.5 else forms[-1], terms
        shares = dict(zip(operation.slots, self.shares(count, len(operation.slots)), strict=True))
        least = -self.most if operation.signed else 0
        own = {
            k: self.small(n, least) if k == "k" else self.expression(n) for k, n in shares.items()
        }
        can_tie = operation.ties and not shares["B"] and abs(own["A"][1]) <= 10**self.length
        if can_tie and rng.random() < 0.5:
            own["B"] = str(own["A"][1]), own["A"][1]
        form = rng.choice(forms[::-1])
        return form, [own[slot] for slot in form.slots]

    def expression(self, operations: int, tries: int = 30) -> Expression:
        if not operations:
            return self.leaf()
        form, operands = self.operands(self.rng.choice(self.mixture.in_expressions), operations - 1)
        texts, values = zip(*operands, strict=True)
        try:
            return form.spell(texts), form.apply(values)
        except UserError as error:
            if not (tries and isinstance(error.__cause__, ZeroDivisionError)):
                raise
        return self.expression(operations, tries - 1)

    def statement(self, name: str, operations: int) -> None:
        if self.mixture.reuses_names and self.variables and self.rng.random() < 0.4:
            name = self.rng.choice(self.variables)[0]
        others = [variable for variable in self.variables if variable[0] != name]
        if operations and self.mixture.has_loops and self.rng.random() < 0.4:
            shares, old = self.shares(operations - 1, 3), set(self.variables) - set(others)
            start, value = old.pop() if old and not shares[0] else self.expression(shares[0])
            self.variables = others  # The count and the step cannot read the loop's own variable.
            count, times = self.small(shares[1], 0)
            (step, amount), symbol = self.expression(shares[2]), self.rng.choice("+-")
            self.lines += [] if start == name else [f"{name}={start}"]
            self.lines.append(f"for x in range({count}):{name}{symbol}={step}")
            value += times * amount * (1 if symbol == "+" else -1)
        else:
            text, value = self.expression(operations)
            if not operations and self.rng.random() < 0.3:  # Something to multiply by.
                text, value = self.small(0, 0)
            self.lines.append(f"{name}={text};")
        self.variables = [*others, (name, value)]

    def program(self, operations: int) -> tuple[str, str]:
        rng = self.rng
        statements = rng.choice([0, 0, 1, 1, 2, 3, operations])
        *shares, last = self.shares(operations, statements + 1)
        inputs = [0] * rng.choice([0, 0, 0, 0, 0, 1, 1, 2, 2, 2, 3, _MAX_INPUTS])
        shares = inputs + [share for share in shares if share]
        if rng.random() < 0.2:
            rng.shuffle(shares)
        for name, share in zip(rng.sample(VARIABLES, len(shares)), shares, strict=True):
            self.statement(name, share)
        text, value = self.expression(last) if last or rng.random() < 0.1 else self.variables[-1]
        return "\n".join([*self.lines, f"print({text})"]), str(value)


def sample(
    rng: np.random.Generator, request: Request, operations: Mixture, max_multiplier: int
) -> tuple[np.ndarray, np.ndarray]:
    """Writes a program, and what it prints, for each example. A quarter are the paper's chains."""
    is_chain = (rng.random(len(request.length)) < 0.25) & (request.length <= text.MAX_DIGITS)
    programs, targets = np.zeros((2, len(is_chain)), object)
    if is_chain.any():
        own = Request(request.length[is_chain], request.nesting[is_chain], variety=request.variety)
        chains = chain.sample(rng, own, operations.in_chains, max_multiplier)
        programs[is_chain], targets[is_chain] = chains
    if not is_chain.all():
        quick_rng = random.Random(int(rng.integers(2**63)))  # Far faster for one number at a time.
    for row in np.flatnonzero(~is_chain):
        length, nesting = int(request.length[row]), int(request.nesting[row])
        writer = _Writer(
            quick_rng, operations, length, max_multiplier or 4 * length, request.variety
        )
        programs[row], targets[row] = writer.program(nesting)
    return programs.astype(bytes), targets.astype(bytes)


def max_chars(
    difficulty: Difficulty, own: Sequence[Operation], max_multiplier: int
) -> tuple[int, int]:
    """Bounds the characters of a program and of its value. `own` are beyond the paper's."""
    most = max_multiplier or 4 * difficulty.length
    literal = max(difficulty.length + 1, len(str(most))) + 1
    loop = len("v=\nfor x in range():v+=\n") + 3 * literal
    operation = max([loop, *(len(op.template) + len(op.slots) * literal for op in own)])
    program = (
        len("print()") + literal + _MAX_INPUTS * (literal + 4) + difficulty.nesting * operation
    )
    return program, len(str(-max(10**difficulty.length, most) * (most + 1) ** difficulty.nesting))
