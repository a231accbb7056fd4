"""Recognizes an operation in Python's syntax tree, by the template that it is written from."""

import ast
from collections.abc import Iterable
from typing import Any

from lte.tasks.language.operations import Operation


def _brackets(syntax: ast.BinOp) -> tuple[bool, bool]:
    """Tells whether the left and the right operand are in brackets."""
    start, end = getattr(syntax.left, "col_offset", 0), getattr(syntax.right, "end_col_offset", 0)
    return start != syntax.col_offset, end != syntax.end_col_offset


def _matches(pattern: Any, syntax: Any, found: dict[str, Any]) -> bool:
    """Tells whether some syntax fits an operation's pattern, and notes what fills each slot."""
    if type(pattern) is ast.Name and pattern.id[0] == "_":
        found[pattern.id[1:]] = syntax
        return True
    if type(pattern) is not type(syntax):
        return False
    if isinstance(pattern, list):
        pairs = zip(pattern, syntax, strict=True)
        return len(pattern) == len(syntax) and all(_matches(*pair, found) for pair in pairs)
    if not isinstance(pattern, ast.AST):
        return pattern == syntax
    for field in pattern._fields:
        if not _matches(getattr(pattern, field), getattr(syntax, field, None), found):
            return False
    if isinstance(pattern, ast.BinOp) and len(found) > 2:  # `(A+B+C)` is not `((A+B)+C)`.
        sides = zip(
            (pattern.left, pattern.right), _brackets(pattern), _brackets(syntax), strict=True
        )
        return all(ours == theirs for side, ours, theirs in sides if isinstance(side, ast.BinOp))
    return True


def known_forms(operations: Iterable[Operation]) -> list[Operation]:
    """Lists those forms of some operations that can be recognized."""
    return [form for operation in operations for form in operation.forms if form.pattern]


def recognize(syntax: ast.AST, forms: list[Operation]) -> tuple[Operation, list[Any]] | None:
    """Returns the first of these forms that an expression has, and the syntax of its operands."""
    for form in forms:
        found: dict[str, Any] = {}
        if type(form.pattern) is type(syntax) and _matches(form.pattern, syntax, found):
            return form, [found[slot] for slot in form.slots]
    return None
