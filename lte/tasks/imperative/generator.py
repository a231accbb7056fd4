"""Draws programs whose loops really turn, and whose answers depend on every turn and branch.

A loop is planned around the values that its counter will take, so that it has the turns asked for.
Its body works on a *total*, which is what gets printed. A draft is kept only if it runs within the
limits, and if its answer changes both when a loop takes one more turn and when a branch is flipped.
"""

import functools
import random
from collections.abc import Callable
from typing import NamedTuple

from lte.errors import UserError
from lte.tasks.imperative.sensitivity import heeds_a_sample
from lte.tasks.language.running import Run
from lte.tasks.language.statements import (
    Assign,
    Block,
    Compare,
    Expression,
    For,
    If,
    Name,
    Print,
    Statement,
    While,
    assign,
    call,
    compare,
    update,
)

SPARE_DIGITS = 3  # No value has more digits than `length` and these.
RICHEST = 5  # From this nesting on, programs only take more turns.
_FEWER_TURNS = 8  # A loop falls short of the nesting by at most so many.
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}
_TOTAL, _OTHER, _COUNTER, _INNER = map(Name, ("total", "other", "counter", "inner"))


class _Loop(NamedTuple):
    """A loop without its body."""

    around: Callable[[Block], Statement]
    counts: list[int]  # The counter at the start of each turn, and after the last.


@functools.cache
def _collatz_paths() -> dict[int, list[list[int]]]:
    """Lists the paths from each number below 1,000 down to 1, by their count of steps."""
    paths: dict[int, list[list[int]]] = {}
    for start in range(1, 1000):
        path = [start]
        while path[-1] != 1:
            path.append(3 * path[-1] + 1 if path[-1] % 2 else path[-1] // 2)
        paths.setdefault(len(path) - 1, []).append(path)
    return paths


class _Draft:
    """Draws one program, which may yet turn out to be of no use."""

    def __init__(self, rng: random.Random, length: int, nesting: int, most: int) -> None:
        self.rng, self.length, self.most = rng, length, max(most, 2)
        self.richness, self.is_long = min(nesting, RICHEST), nesting > _FEWER_TURNS
        self.inputs: dict[Name, int] = {}  # What the first lines set.

    def chance(self, share: float, richness: int = 0) -> bool:
        """Tosses a coin, which never comes up in programs below some richness."""
        return self.richness >= richness and self.rng.random() < share

    def natural(self) -> int:
        digits = self.length if self.chance(0.5) else self.rng.randint(1, self.length)
        return self.rng.randrange(10**digits)

    def literal(self) -> int:
        return -self.natural() if self.chance(0.15) else self.natural()

    def factor(self) -> int:
        """Draws a number to multiply or divide by."""
        return self.rng.randint(2, min(self.most, 10) if self.chance(0.7) else self.most)

    def given(self, value: int, name: Name | None = None) -> Name:
        """Has one of the first lines set a variable."""
        self.inputs[name := name or Name(f"input {len(self.inputs)}")] = self.bounded(value)
        return name

    def bounded(self, value: int) -> int:
        """Refuses a literal that is too long. A loop's bound may always have three digits."""
        if abs(value) >= 10 ** max(self.length, 3):
            raise UserError("a literal is too long")
        return value

    def bound(self, value: int) -> Expression:
        if not self.chance(0.35, richness=2):
            return self.bounded(value)
        return call("+", self.given(value - 1), 1) if self.chance(0.3) else self.given(value)

    def comparison(self, left: Expression, sign: str, right: Expression) -> Compare:
        if self.chance(0.2):
            return compare(right, _MIRRORED[sign], left)
        return compare(left, sign, right)

    def simple_test(self, name: Name, values: list[int]) -> Expression:
        """Draws a test that could go either way, for a variable that takes these values."""
        rng = self.rng
        if self.chance(0.4, richness=3):
            rest = call(
                "%", name, divisor := rng.choice([2, 2, 2, min(3, self.most), self.factor()])
            )
            if self.chance(0.25):
                return call("not", rest) if self.chance(0.3) else rest
            return compare(rest, rng.choice(["==", "!="]), rng.choice(values) % divisor)
        if 0 in values and self.chance(0.4):
            return name
        near = rng.choice(values) + rng.choice([0, 0, -1, 1])
        pivot = self.literal() if self.chance(0.25) else self.bounded(near)
        sign = rng.choice(["<", ">", "<", ">", "==", "==", "!=", "!=", "<=", ">="])
        return self.comparison(name, sign, pivot)

    def test(self, counts: list[int]) -> Expression:
        rng, on_total = self.rng, (_TOTAL, [self.inputs[_TOTAL]])
        first = self.simple_test(*on_total if self.chance(0.2) else (_COUNTER, counts))
        if self.chance(0.2, richness=4):
            second = self.simple_test(*on_total if self.chance(0.4) else (_COUNTER, counts))
            return call(rng.choice(["and", "or"]), first, second)
        if self.chance(0.1, richness=4):
            low, high = sorted(self.bounded(rng.choice(counts)) for _ in range(2))
            return Compare((rng.choice(["<", "<="]), "<="), (low, _COUNTER, high))
        return first

    def amount(self, counter: Name, is_small: bool) -> Expression:
        """Draws something to add. Only a small counter may be the shorter factor of a product."""
        if not self.chance(0.5, richness=3):
            return counter if self.chance(0.5) else self.literal()
        amounts = [call(sign, counter, self.factor()) for sign in ("*", "//", "%")]
        amounts.append(call(self.rng.choice(["+", "-", "max", "min"]), counter, self.literal()))
        if is_small:
            amounts += call("**", counter, 2), call("*", counter, self.literal())
        return self.rng.choice(amounts)

    def change(self, counter: Name, counts: list[int]) -> Block:
        """Draws a statement or two that change the total, and forget nothing of it if they can."""
        rng, is_small = self.rng, max(map(abs, counts)) <= self.most
        if self.chance(0.12, richness=3):
            self.inputs.setdefault(_OTHER, rng.choice([1, self.literal()]))
            step = call(rng.choice("++-"), _TOTAL, _OTHER)
            return (Assign((_TOTAL, _OTHER), (_OTHER, step)),)
        if self.chance(0.25, richness=3):
            factor = counter if is_small and 0 not in counts and self.chance(0.5) else self.factor()
            product = call("*", _TOTAL, factor)
            grown = assign(_TOTAL, product if self.chance(0.6) else call("+", product, counter))
            if self.is_long or self.chance(0.25):
                return grown, update(_TOTAL, "%", rng.randint(self.most // 2 + 1, self.most))
            return (grown,)
        if self.chance(0.08, richness=2):
            return (assign(_TOTAL, call("-", self.amount(counter, is_small), _TOTAL)),)
        return (update(_TOTAL, rng.choice("++-"), self.amount(counter, is_small)),)

    def branches(self, counts: list[int]) -> If:
        test, body = self.test(counts), self.change(_COUNTER, counts)
        if self.chance(0.1, richness=RICHEST):
            return If(test, body, (self.branches(counts),))
        return If(test, body, self.change(_COUNTER, counts) if self.chance(0.55) else ())

    def inner_loop(self, counts: list[int]) -> Statement:
        turns = self.rng.randint(1, 3)
        stop: Expression = turns if self.chance(0.5) else call("%", _COUNTER, min(4, self.most))
        if 0 <= min(counts) <= max(counts) <= _FEWER_TURNS and self.chance(0.6):
            stop = _COUNTER
        body = self.change(_INNER, [0, _FEWER_TURNS])
        return For(_INNER, (stop,) if self.chance(0.7) else (stop, 0, -1), body)

    def body(self, counts: list[int]) -> Block:
        if self.chance(0.2, richness=RICHEST):
            loop = self.inner_loop(counts)
            first: Block = (If(self.test(counts), (loop,)) if self.chance(0.2) else loop,)
        elif self.chance(0.3, richness=2):
            first = (self.branches(counts),)
        else:
            first = self.change(_COUNTER, counts)
        # Without a second change, a turn in which the first is skipped would not matter.
        may_skip = isinstance(first[0], For) or isinstance(first[0], If) and not first[0].otherwise
        if not self.chance(0.9 if may_skip else 0.25, richness=3):
            return first
        second = self.change(_COUNTER, counts)
        return first + second if self.chance(0.5) else second + first

    def steps(self, turns: int) -> tuple[list[int], int]:
        """Draws evenly spaced counts, and their step."""
        step = self.factor() if self.chance(0.3) else 1
        step = -step if self.chance(0.3) else step
        ends_at_zero = -step * turns if step < 0 else 0
        start = self.rng.choice([ends_at_zero, ends_at_zero + 1, self.literal()])
        return [start + step * turn for turn in range(turns + 1)], step

    def stop(self, counts: list[int], way: int) -> int:
        """Draws a number that only the last count reaches, as they go up (1) or down (-1)."""
        gap = abs(counts[-1] - counts[-2]) if counts[1:] else 1 + self.natural() * self.chance(0.6)
        return counts[-1] - way * self.rng.randrange(gap)

    def until(self, counts: list[int], way: int, step: Block) -> _Loop:
        """Makes a `while` whose test first fails at the last count."""
        self.given(counts[0], _COUNTER)
        sign, stop = "<" if way > 0 else ">", self.stop(counts, way)
        test: Expression
        if counts[-1] == 0 and self.chance(0.6):
            test = _COUNTER if self.chance(0.5) else compare(_COUNTER, sign, 0)
        elif self.chance(0.2):
            test = self.comparison(_COUNTER, "!=", self.bound(counts[-1]))
        elif len(counts) <= 2 and self.chance(0.25):
            test = compare(_COUNTER, "==", counts[0] if counts[1:] else self.bound(stop - way))
        elif self.chance(0.25):
            test = self.comparison(_COUNTER, f"{sign}=", self.bound(stop - way))
        else:
            test = self.comparison(_COUNTER, sign, self.bound(stop))
        if self.chance(0.1, richness=4):
            test = call("and", test, self.simple_test(_TOTAL, [self.literal()]))
        return _Loop(lambda body: While(test, body + step), counts)

    def range_loop(self, turns: int) -> _Loop:
        counts, step = self.steps(turns)
        stop = self.bound(self.stop(counts, 1 if step > 0 else -1))
        stride = self.given(step) if self.chance(0.05, richness=RICHEST) else step
        bounds = self.bounded(counts[0]), stop, stride
        written = bounds if stride != 1 else bounds[:2] if counts[0] else (stop,)
        return _Loop(lambda body: For(_COUNTER, written, body), counts)

    def counting_loop(self, turns: int) -> _Loop:
        counts, step = self.steps(turns)
        way = 1 if step > 0 else -1
        return self.until(counts, way, (update(_COUNTER, "+" if step > 0 else "-", abs(step)),))

    def growing_loop(self, turns: int) -> _Loop:
        factor, start = self.rng.choice([2, self.factor()]), self.rng.randint(1, 9)
        counts = [start * factor**turn for turn in range(turns + 1)]
        return self.until(counts, 1, (update(_COUNTER, "*", factor),))

    def digit_loop(self, turns: int) -> _Loop:
        base = self.rng.choice([2, min(10, self.most), self.factor()])
        start = self.rng.randrange(base**turns // base, base**turns)
        counts = [start // base**turn for turn in range(turns + 1)]
        return self.until(counts, -1, (update(_COUNTER, "//", base),))

    def euclids_loop(self, turns: int) -> _Loop:
        """Works back from the greatest common divisor, through a quotient for each turn."""
        numbers = [0, self.rng.randint(1, 9)]
        for turn in range(turns):
            numbers.append(self.rng.randint(1 if turn else 2, 3) * numbers[-1] + numbers[-2])
        if numbers[-2] > self.most:
            raise UserError("a divisor is too large")
        larger, smaller = self.given(numbers[-1]), self.given(numbers[-2], _COUNTER)
        step = Assign((larger, smaller), (smaller, call("%", larger, smaller)))
        test = smaller if self.chance(0.5) else compare(smaller, self.rng.choice(["!=", ">"]), 0)
        return _Loop(lambda body: While(test, (*body, step)), numbers[-2::-1])

    def collatz_loop(self, turns: int) -> _Loop:
        if turns not in _collatz_paths():
            raise UserError("no small number takes so many steps")
        path = self.rng.choice(_collatz_paths()[turns])
        number = self.given(path[0], _COUNTER)
        tripled = assign(number, call("+", call("*", 3, number), 1))
        step = If(compare(call("%", number, 2), "==", 0), (update(number, "//", 2),), (tripled,))
        test = compare(number, self.rng.choice(["!=", ">"]), 1)
        return _Loop(lambda body: While(test, (step, *body)), path)

    def loop(self, turns: int) -> Statement:
        kinds = [self.range_loop, self.counting_loop] * 3
        if self.richness >= 3:
            kinds += self.growing_loop, self.digit_loop, self.euclids_loop, self.collatz_loop
        around, counts = self.rng.choice(kinds)(turns)
        loop = around(self.body(counts[:-1] or counts))
        if turns and self.chance(0.08, richness=RICHEST):
            guard = self.comparison(_TOTAL, self.rng.choice(["<", ">", "!="]), self.literal())
            return If(guard, (loop,), (update(_TOTAL, "-", self.literal()),))
        return loop

    def ending(self, turns: int) -> Block:
        """Prints the total, or something that is made of it."""
        if self.chance(0.1, richness=4):
            test = self.comparison(_TOTAL, self.rng.choice("<>"), self.literal())
            other = call(self.rng.choice("+-"), _TOTAL, self.literal())
            return (If(test, (Print(_TOTAL),), (Print(other),)),)
        if turns <= _FEWER_TURNS and self.chance(0.05, richness=RICHEST):
            power = call("**", self.factor(), self.rng.randint(0, turns))
            return (Print(call("+", _TOTAL, power)),)
        if _COUNTER in self.inputs and self.chance(0.2):
            return (Print(call(self.rng.choice("+-"), _TOTAL, _COUNTER)),)
        return (Print(_TOTAL),)

    def program(self, turns: int) -> Block:
        """The simplest programs may have an `if` in place of a loop."""
        self.given(self.rng.choice([0, 1, self.literal(), self.literal()]), _TOTAL)
        if not turns and self.chance(0.6 if self.richness < 3 else 0.2):
            self.given(0 if self.chance(0.1) else self.literal(), _COUNTER)
            main: Statement = self.branches([self.inputs[_COUNTER]])
        else:
            main = self.loop(turns)
        inputs = self.rng.sample([*self.inputs.items()], len(self.inputs))
        return *(assign(name, value) for name, value in inputs), main, *self.ending(turns)


def draw_turns(rng: random.Random, nesting: int) -> int:
    """Half of the programs take all the turns that their nesting allows."""
    return nesting if rng.random() < 0.5 else rng.randrange(max(nesting - _FEWER_TURNS, 0), nesting)


def draw(rng: random.Random, length: int, nesting: int, most: int, turns: int) -> tuple[Block, int]:
    """Draws a program whose longest loop takes at least `turns`, and returns what it prints.

    No loop takes more turns than `nesting`, and no multiplier or divisor is over `most`.
    """
    limits = 40 + 30 * nesting, length + SPARE_DIGITS
    while True:
        try:
            run = Run(program := _Draft(rng, length, nesting, most).program(turns), *limits)
        except UserError:
            continue
        if turns <= run.turns <= nesting and heeds_a_sample(rng, program, run):
            return program, run.printed
