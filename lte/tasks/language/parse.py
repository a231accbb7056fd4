"""Reads a program that takes one pass, as the paper's do, into a graph of its values.

A loop is one product there, and an `if` is a conditional expression. `python.py` reads the rest.
"""

import ast
from collections.abc import Sequence

from lte.errors import UserError
from lte.tasks.language.expressions import Expressions
from lte.tasks.language.graph import Loop, Node, Number, Program, Variable
from lte.tasks.language.operations import Operation
from lte.tasks.language.refusals import EMPTY, refuse, wrong_range
from lte.tasks.language.source import (
    PRINTED,
    assignments,
    is_plain_sum,
    loop_head,
    read_syntax,
    without_idle,
)

MAX_LOOP_COUNT = 1_000_000
_MAX_WRITTEN = 100_000  # Nodes, once every `if` is written out as conditional expressions.


def _is_name(syntax: ast.AST, name: str) -> bool:
    return isinstance(syntax, ast.Name) and syntax.id == name


class _Statements(Expressions):
    """Reads a program's statements. The `effect` of each is the values that it gives to names."""

    written = 0

    def effect(self, statement: ast.stmt, is_run: bool = True) -> list[tuple[str, Node]]:
        """Lists what a statement sets, in order. It is not run in a branch that is not taken."""
        if PRINTED in self.scope:
            refuse(statement, "a program prints once, in its last statement")
        if isinstance(statement, ast.If):
            return self._choice(statement, is_run)
        if isinstance(statement, ast.While):
            refuse(statement, "it has no `while`")
        if isinstance(statement, ast.For):
            refuse(statement, "it has no loop inside an `if`")
        changes = [(name, self.read(value)) for name, value in assignments(statement)]
        return [(name, self.check(node) if is_run else node) for name, node in changes]

    def _branch(self, statements: list[ast.stmt], is_run: bool) -> dict[str, Node]:
        before, changes = self.scope, dict[str, Node]()
        for statement in without_idle(statements):
            for name, node in self.effect(statement, is_run):
                changes.pop(name, None)  # So that the latest comes last.
                changes[name] = node
            self.scope = before | changes
        self.scope = before
        return changes

    def _choice(self, statement: ast.If, is_run: bool) -> list[tuple[str, Node]]:
        """Turns an `if` into a conditional expression for each name that either branch sets."""

        def choose(then: Node, otherwise: Node) -> Node:
            node = self.read(ast.IfExp(statement.test, then, otherwise), statement)  # type: ignore[arg-type]
            for _ in Program((), node).nodes():
                self.written += 1
                if self.written > _MAX_WRITTEN:
                    refuse(statement, "this `if` is too long to write as conditional expressions")
            return node

        def old_value(name: str) -> Node:
            if name == PRINTED:
                refuse(statement, "if one branch of an `if` prints, so must the other")
            reason = f"this `if` gives {name!r} no value"
            return self.scope.get(name) or self.missing(statement, reason)

        test = choose(*(self.limited(Number(value), statement) for value in (1, 0)))
        holds = bool((self.check(test) if is_run else test).value)
        then = self._branch(statement.body, is_run and holds)
        otherwise = self._branch(statement.orelse, is_run and not holds)
        taken, other = (then, otherwise) if holds else (otherwise, then)
        return [
            (name, choose(*(own.get(name) or old_value(name) for own in (then, otherwise))))
            for name in [*(name for name in other if name not in taken), *taken]
        ]

    def _loop_count(self, arguments: list[ast.expr], syntax: ast.expr) -> tuple[int, Node]:
        """Returns how often a loop runs, and that count as a model will read it."""
        nodes = [self.check(self.read(argument)) for argument in arguments]
        bounds = [node.value for node in nodes]
        if problem := wrong_range(bounds, has_float=not self.floats.isdisjoint(nodes)):
            refuse(syntax, problem)
        count = len(range(*bounds)[: MAX_LOOP_COUNT + 1])
        if count > MAX_LOOP_COUNT:
            refuse(syntax, f"a loop may run at most {MAX_LOOP_COUNT:,} times")
        if not self.literal:
            return count, self.limited(Number(count), syntax)
        if len(nodes) == 3 and bounds[2] != 1:
            refuse(syntax, "for this model, a range cannot have a step")
        difference = ast.BinOp(nodes[1], ast.Sub(), nodes[0]) if nodes[1:] else None  # type: ignore[arg-type]
        return count, self.read(difference, syntax) if difference else nodes[0]

    def loop(self, statement: ast.For) -> Loop:
        """Reads a loop that adds the same amount to one variable at each turn, or takes it away."""
        (counter, arguments), body = loop_head(statement), without_idle(statement.body)
        count, times = self._loop_count(arguments, statement.iter)
        if any(isinstance(line, ast.For | ast.While) for line in body):
            refuse(statement, "it has no loop inside a loop")
        if len(body) != 1 or statement.orelse:
            refuse(statement, "a loop has one counter and one statement, such as `v += 5`")
        match [] if isinstance(body[0], ast.If) else assignments(body[0]):
            case [(name, ast.BinOp(a, ast.Add() | ast.Sub() as op, step))] if _is_name(a, name):
                symbol, sign = ("+", 1) if isinstance(op, ast.Add) else ("-", -1)
            case [(name, ast.BinOp(step, ast.Add(), a))] if _is_name(a, name):
                symbol, sign = "+", 1
            case _:
                refuse(body[0], "a loop may only add to one variable or subtract from it")
        used = {node.id for node in ast.walk(step) if isinstance(node, ast.Name)}
        if name == counter or used & {name, counter}:
            refuse(body[0], "a loop must add the same amount each time, and not use its counter")
        start, amount = self.read(a), self.read(step)
        total = start.value + sign * count * amount.value
        self.scope.pop(counter, None)
        return self.check(self.limited(Loop(total, (start, times, amount), name, symbol, count), a))

    def program(self, statements: list[ast.stmt]) -> Program:
        """Reads a whole program. Without a print, the answer is the variable that it sets last.

        Of a final `if`, that is the last one in the branch that runs. If that branch sets none, it
        is the last one in the other branch, which then still has its earlier value.
        """
        variables: list[Variable] = []
        for statement in statements:
            if isinstance(statement, ast.For) and PRINTED not in self.scope:
                new: list[Variable] = [self.loop(statement)]
            else:
                new = [
                    self.limited(Variable(node.value, (node,), name), statement)
                    for name, node in self.effect(statement)
                ]
            self.scope |= {variable.name: variable for variable in new}
            variables += [variable for variable in new if variable.name != PRINTED]
        printed = self.scope[PRINTED].operands if PRINTED in self.scope else variables[-1:]
        if not printed:
            raise UserError(EMPTY)
        return Program(tuple(variables), self.check(printed[0]))


def parse(text: str, literal: bool = False, own: Sequence[Operation] = ()) -> Program:
    """Reads a program. A `UserError` gives the line and the reason if it is refused.

    With `literal`, negative numbers and a loop's count are kept as they are written. Otherwise
    they take the forms that the paper's programs have: `(0-5)`, and a plain number. `own` are
    operations to look for before ours.
    """
    return read_syntax(
        text, lambda lines: _Statements(literal, own, is_plain_sum(lines)).program(lines)
    )
