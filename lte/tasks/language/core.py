"""Rewrites a program in the *core* of the language, which is small enough for a network to learn.

The core has one assignment a line, `while`, `if` with `else`, and one print at the end. Every test
is one of `<`, `>`, `==` and `!=`. The rewriting follows from the text alone. It works no value out,
so it cannot unroll a loop or decide a test.
"""

import collections
import itertools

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
    Statement,
    While,
    assign,
    call,
    compare,
    names_in,
    names_set,
    update,
    walk,
)

_OPPOSITES = {"<": ">=", ">": "<=", "<=": ">", ">=": "<", "==": "!=", "!=": "=="}
_ANSWER = Name("(answer)")  # As with the spare names, no user's variable can be called this.


def _comparison(left: Expression, sign: str, right: Expression) -> Compare:
    """Of whole numbers, `a <= b` is `a < b + 1`."""
    if sign in ("<=", ">="):
        return compare(left, sign[0], call("+" if sign == "<=" else "-", right, 1))
    return compare(left, sign, right)


def _joined(word: str, tests: list[Compare]) -> Compare:
    """Makes one test of several that are joined by `and` or `or`. It stops as early as they do."""
    if len(tests) == 1:
        return tests[0]
    flag = call("if", tests[-1], 1, 0)
    for test in reversed(tests[:-1]):
        flag = call("if", test, flag, 0) if word == "and" else call("if", test, 1, flag)
    return compare(flag, "!=", 0)


def _has_test(value: Expression) -> bool:
    return isinstance(value, Call) and (
        value.operator == "if" or any(map(_has_test, value.operands))
    )


def _private_counters(program: Block) -> set[Name]:
    """Finds the counters that nothing reads outside their loops, and nothing sets inside them."""
    if not (loops := [loop for loop in walk(program) if isinstance(loop, For)]):
        return set()
    outside = collections.Counter(names_in(program))
    outside.subtract(loop.counter for loop in loops)
    for loop in loops:
        outside[loop.counter] -= names_in(loop.body).count(loop.counter)
    disturbed = {loop.counter for loop in loops if loop.counter in names_set(loop.body)}
    return {loop.counter for loop in loops if not outside[loop.counter]} - disturbed


class _Rewriter:
    """Rewrites one program. An expression may add statements to `lines`, to run before its own."""

    def __init__(self, program: Block) -> None:
        self._counters, self._spares = _private_counters(program), 0

    def _kept(self, value: Expression, lines: list[Statement]) -> Name:
        """Puts a value in a spare variable, which is free again after the present statement."""
        self._spares += 1
        lines.append(assign(name := Name(f"({self._spares})"), value))
        return name

    def _power(self, base: Expression, exponent: Expression, lines: list[Statement]) -> Expression:
        base = self._kept(base, lines) if isinstance(base, Call) else base
        if exponent == 2:
            return call("*", base, base)
        # A negative exponent gives a whole number only for 1 and -1, which are their own inverses.
        is_natural = isinstance(exponent, int) and exponent >= 0
        left = self._kept(exponent if is_natural else call("abs", exponent), lines)
        product = self._kept(1, lines)
        turn = update(product, "*", base), update(left, "-", 1)
        lines.append(While(compare(left, ">", 0), turn))
        return product

    def value(self, expression: Expression, lines: list[Statement]) -> Expression:
        if not isinstance(expression, Call):
            return int(expression) if isinstance(expression, float) else expression
        operator, operands = expression
        if operator == "if":
            return self._choice(self.test(operands[0], lines), operands[1:], lines)
        values = tuple(self.value(operand, lines) for operand in operands)
        if operator == "**":
            return self._power(values[0], values[1], lines)
        return Call("//" if operator in ("/", EXACT_DIVISION) else operator, values)

    def _choice(
        self, test: Compare, options: tuple[Expression, ...], lines: list[Statement]
    ) -> Expression:
        """Writes a conditional expression. If a value needs statements, they run only for it."""
        then, otherwise = list[Statement](), list[Statement]()
        values = self.value(options[0], then), self.value(options[1], otherwise)
        if not (then or otherwise):
            return call("if", test, *values)
        name = self._kept(values[0], then)
        lines.append(If(test, tuple(then), (*otherwise, assign(name, values[1]))))
        return name

    def test(self, test: Expression, lines: list[Statement], is_negated: bool = False) -> Compare:
        match test:
            case Call("not", (inner,)):
                return self.test(inner, lines, not is_negated)
            case Call("and" | "or" as word, parts):
                word = "and" if (word == "and") != is_negated else "or"
                return _joined(word, [self.test(part, lines, is_negated) for part in parts])
            case Compare(signs, operands):
                values = [self.value(operand, lines) for operand in operands]
                # These are written twice, so a chain inside one would double at each depth.
                values[1:-1] = [self._kept(v, lines) if _has_test(v) else v for v in values[1:-1]]
                pairs = itertools.pairwise(values)
                links = [
                    _comparison(left, _OPPOSITES[sign] if is_negated else sign, right)
                    for sign, (left, right) in zip(signs, pairs, strict=True)
                ]
                return _joined("or" if is_negated else "and", links)
        return compare(self.value(test, lines), "==" if is_negated else "!=", 0)

    def _assign(self, statement: Assign, lines: list[Statement]) -> None:
        """A name that a later value reads is set last, from a spare variable."""
        given = dict(zip(statement.names, statement.values, strict=True))
        values, waiting = [self.value(value, lines) for value in given.values()], []
        last_read = {name: index for index, own in enumerate(values) for name in names_in(own)}
        for index, (name, value) in enumerate(zip(given, values, strict=True)):
            if last_read.get(name, 0) > index:
                waiting.append(assign(name, self._kept(value, lines)))
            else:
                lines.append(assign(name, value))
        lines += waiting

    def _if(self, statement: If, lines: list[Statement]) -> None:
        """Only the last block may be empty, since `pass` marks the end."""
        test = self.test(statement.test, lines, is_negated=not statement.body)
        blocks = [block for block in (statement.body, statement.otherwise) if block] or [()]
        lines.append(If(test, *map(self.block, blocks)))  # type: ignore[arg-type]

    def _while(self, loop: While, lines: list[Statement]) -> None:
        test = self.test(loop.test, before_test := list[Statement]())
        lines += [*before_test, While(test, (*self.block(loop.body), *before_test))]

    def _for(self, loop: For, lines: list[Statement]) -> None:
        """Python works the bounds out once, so one that the loop could change is copied first."""
        bounds = [self.value(bound, lines) for bound in loop.bounds]
        start, *rest = [0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3]
        changed = names_set((loop,))
        stop, step = (
            own if changed.isdisjoint(names_in(own)) else self._kept(own, lines) for own in rest
        )
        if loop.counter in self._counters:
            lines.append(assign(counter := loop.counter, start))
            first: Block = ()
        else:
            first = (assign(loop.counter, counter := self._kept(start, lines)),)
        if not isinstance(step, int):
            test = compare(call("*", call("-", stop, counter), step), ">", 0)
            last = update(counter, "+", step)
        else:
            test = compare(counter, "<" if step > 0 else ">", stop)
            last = update(counter, "+" if step > 0 else "-", abs(step))
        lines.append(While(test, (*first, *self.block(loop.body), last)))

    def block(self, block: Block) -> Block:
        lines, spares = list[Statement](), self._spares
        for statement in block:
            match statement:
                case Assign():
                    self._assign(statement, lines)
                case Print(value):
                    lines.append(assign(_ANSWER, self.value(value, lines)))
                case If():
                    self._if(statement, lines)
                case While():
                    self._while(statement, lines)
                case For():
                    self._for(statement, lines)
            self._spares = spares
        return tuple(lines)


def in_core(program: Block) -> Block:
    """Returns a program of the core that prints the same."""
    *lines, last = _Rewriter(program).block(program)
    if isinstance(last, Assign) and last.names == (_ANSWER,):
        return *lines, Print(last.values[0])
    return *lines, last, Print(_ANSWER)
