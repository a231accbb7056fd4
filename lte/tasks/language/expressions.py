"""Reads the expressions of a program that takes one pass into nodes, each with its value."""

import ast
from collections.abc import Sequence
from typing import Any, TypeVar

from lte.errors import UserError
from lte.tasks.language import refusals
from lte.tasks.language.graph import Apply, Loop, Node, Number
from lte.tasks.language.matching import known_forms, recognize
from lte.tasks.language.operations import OPERATIONS, Operation
from lte.tasks.language.refusals import quoted, refuse
from lte.tasks.language.source import whole_number

_OURS = known_forms(OPERATIONS.built_in.values())
_OPPOSITES = {ast.GtE: ast.Lt, ast.LtE: ast.Gt}
_N = TypeVar("_N", bound=Node)


class Expressions:
    """Reads one program's expressions, and works out their values.

    Both branches of a conditional are read, and Python runs only one. So a value that is missing,
    as after a division by zero, is only noted in `failures`, until `check` finds it needed.

    Args:
      literal: Whether a negative number stays one. Otherwise it becomes `(0-5)`.
      own: Operations to look for before ours.
      is_arithmetic: Whether the text is a plain sum, in which `/` gives no float and never rounds.
    """

    def __init__(self, literal: bool, own: Sequence[Operation], is_arithmetic: bool) -> None:
        self.literal, self._is_arithmetic = literal, is_arithmetic
        self.floats: set[Node] = set()  # Whole numbers that Python would hold as floats.
        self.scope: dict[str, Node] = {}
        self.failures: dict[Node, str] = {}
        self._forms = known_forms(own) + _OURS
        self._depths: dict[Node, int] = {}

    def limited(self, node: _N, syntax: Any) -> _N:
        """Refuses a new node that is too deep or too large, and passes its operands' failure on."""
        self._depths[node] = 1 + max(map(self._depths.__getitem__, node.operands), default=-1)
        if self._depths[node] > refusals.MAX_DEPTH:
            refuse(syntax, refusals.TOO_DEEP)
        if abs(node.value) >= refusals.TOO_LARGE:
            refuse(syntax, refusals.too_long())
        if self.floats and not self.floats.isdisjoint(sources := self._sources(node)):
            self._note_float(node, sources, syntax)
        for operand in self._needed(node) if self.failures else ():
            if operand in self.failures:
                self.failures[node] = self.failures[operand]
        return node

    def _note_float(self, node: Node, sources: Sequence[Node], syntax: Any) -> None:
        """Marks a value as a float. It is refused if Python would round it, or its sources."""
        if any(abs(own.value) > refusals.INEXACT for own in (node, *sources)):
            refuse(syntax, refusals.ROUNDS)
        self.floats.add(node)

    def _sources(self, node: Node) -> Sequence[Node]:
        """Lists the operands that a value is made of. It is a float if one of them is."""
        if isinstance(node, Loop) and not node.count:
            return node.operands[:1]
        if isinstance(node, Apply) and node.operation.is_choice:
            return self._needed(node)[:1]
        if isinstance(node, Apply) and node.operation.label in ("max", "min"):
            return [own for own in node.operands if own.value == node.value][:1]
        return node.operands

    def _needed(self, node: Node) -> Sequence[Node]:
        """Lists the operands that Python works out: of a conditional's branches, only one."""
        if not (isinstance(node, Apply) and node.operation.is_choice):
            return node.operands
        then, left, right, otherwise = node.operands
        holds = node.operation.apply([1, left.value, right.value, 0])
        return then if holds else otherwise, left, right

    def missing(self, syntax: Any, reason: str) -> Node:
        """Returns a stand-in for a value that the program does not have."""
        self.failures[node := Number(0)] = f"line {syntax.lineno}: {reason}"
        return self.limited(node, syntax)

    def check(self, node: _N) -> _N:
        """Refuses a node for which Python would have no value."""
        if node in self.failures:
            raise UserError(self.failures[node])
        return node

    def _apply(self, form: Operation, parts: list[Any], syntax: Any) -> Node:
        operands = tuple(self.read(part) for part in parts)
        try:
            node = Apply(form.apply([operand.value for operand in operands]), operands, form)
        except UserError as error:
            self.failures[node := Apply(0, operands, form)] = f"line {syntax.lineno}: {error}"
        return self.limited(node, syntax)

    def _divide(self, syntax: ast.BinOp) -> Node:
        """Reads `a / b` as `a // b`, which is the same where it comes out whole."""
        left, right = self.read(syntax.left), self.read(syntax.right)
        node = self.read(ast.BinOp(left, ast.FloorDiv(), right), syntax)  # type: ignore[arg-type]
        if not self._is_arithmetic:
            self._note_float(node, (), syntax)  # Python divides integers of any size exactly.
        if right.value and left.value % right.value:
            problem = refusals.not_whole(left.value, right.value)
            self.failures.setdefault(node, f"line {syntax.lineno}: {problem}")
        return node

    def read(self, syntax: Any, at: Any = None) -> Node:
        """Reads an expression. One that was made for the text `at` may hold finished nodes."""
        match syntax := ast.copy_location(syntax, at) if at else syntax:
            case Node():
                return syntax
            case ast.Constant(value=value):
                number = self.limited(Number(int(whole_number(syntax))), syntax)
                if type(value) is float:
                    self._note_float(number, (), syntax)
                return number
            case ast.Name(id=name):
                return self.scope.get(name) or self.missing(syntax, f"{name!r} has no value here")
            case ast.UnaryOp(ast.USub(), ast.Constant() as operand) if self.literal:
                negative = self.limited(Number(-(positive := self.read(operand)).value), syntax)
                if positive in self.floats:
                    self.floats.add(negative)
                return negative
            case ast.BinOp(a, ast.Add() | ast.Sub() as op, ast.UnaryOp(ast.USub(), b)) if (
                not self.literal
            ):
                other = ast.Sub() if isinstance(op, ast.Add) else ast.Add()
                return self.read(ast.BinOp(a, other, self.read(b)), syntax)  # type: ignore[arg-type]
            case ast.Call(ast.Name(name)) if name in self.scope:
                refuse(syntax, refusals.not_callable(name))
        if found := recognize(syntax, self._forms):
            return self._apply(*found, syntax)
        return self._rewrite(syntax)

    def _rewrite(self, syntax: Any) -> Node:
        """Reads what is not an operation itself, but can be said with them."""
        match syntax:
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.read(operand)
            case ast.UnaryOp(ast.USub(), operand):
                zero = ast.copy_location(ast.Constant(0), syntax)
                return self.read(ast.BinOp(zero, ast.Sub(), self.read(operand)), syntax)  # type: ignore[arg-type]
            case ast.BinOp(op=ast.Div()):
                return self._divide(syntax)
            case ast.Call(ast.Name("max" | "min") as function, [_, _, *_, last], []):
                first = self.read(ast.Call(function, syntax.args[:-1], []), syntax)
                return self.read(ast.Call(function, [first, last], []), syntax)  # type: ignore[list-item]
            case ast.IfExp(ast.UnaryOp(ast.Not(), test), then, otherwise):
                return self.read(ast.IfExp(test, otherwise, then), syntax)
            case ast.IfExp(ast.Compare(a, [op], [b]), then, otherwise) if type(op) in _OPPOSITES:
                test = ast.Compare(a, [_OPPOSITES[type(op)]()], [b])
                return self.read(ast.IfExp(test, otherwise, then), syntax)
            case ast.IfExp():
                refuse(syntax, "a condition must compare two values with <, >, <=, >=, == or !=")
        return refuse(syntax, f"it has no way to read {quoted(syntax)}")
