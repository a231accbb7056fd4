"""Reads Python text into a tree of statements, and refuses whatever is outside the language."""

import ast
import functools
from collections.abc import Sequence

from lte.errors import UserError
from lte.tasks.language import refusals
from lte.tasks.language.matching import known_forms, recognize
from lte.tasks.language.operations import OPERATIONS, Operation
from lte.tasks.language.refusals import MAX_DEPTH, quoted, refuse
from lte.tasks.language.source import (
    PRINTED,
    assignments,
    call_to,
    is_plain_sum,
    loop_head,
    read_syntax,
    whole_number,
    without_idle,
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
    Statement,
    While,
    call,
    walk,
)

_SIGNS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//", ast.Mod: "%", ast.Div: "/",
    ast.Pow: "**", ast.Lt: "<", ast.Gt: ">", ast.LtE: "<=", ast.GtE: ">=", ast.Eq: "==",
    ast.NotEq: "!=", ast.And: "and", ast.Or: "or",
}  # fmt: skip


class _Reader:
    """Reads one program. Each method is told how deep its syntax lies."""

    def __init__(self, statements: list[ast.stmt], own: Sequence[Operation]) -> None:
        self._forms = known_forms(one for one in own if one not in OPERATIONS.built_in.values())
        self._signs = _SIGNS | ({ast.Div: EXACT_DIVISION} if is_plain_sum(statements) else {})
        self.functions, self.variables = dict[str, ast.AST](), set[str]()

    def _number(self, syntax: ast.Constant) -> int | float:
        if (value := whole_number(syntax)) >= refusals.TOO_LARGE:
            refuse(syntax, refusals.too_long())
        if type(value) is float and value >= refusals.INEXACT:
            refuse(syntax, refusals.ROUNDS)
        return value

    def _values(self, parts: Sequence[ast.expr], depth: int) -> tuple[Expression, ...]:
        return tuple(self._value(part, depth + 1) for part in parts)

    def _value(self, syntax: ast.expr, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            refuse(syntax, refusals.TOO_DEEP)
        if found := recognize(syntax, self._forms):
            form, parts = found
            return Call(form, self._values(parts, depth))
        match syntax:
            case ast.Constant():
                return self._number(syntax)
            case ast.Name(name):
                return Name(name)
            case ast.UnaryOp(ast.USub(), ast.Constant() as literal):
                return -self._number(literal)
            case ast.UnaryOp(ast.USub(), operand):
                return Call("-", (0, self._value(operand, depth + 1)))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._value(operand, depth + 1)
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return Call(self._signs[type(sign)], self._values([left, right], depth))
            case ast.IfExp(test, then, otherwise):
                choices = self._values([then, otherwise], depth)
                return Call("if", (self._test(test, depth + 1), *choices))
            case ast.Call(ast.Name("abs" as name), [_], []):
                self.functions[name] = syntax
                return Call(name, self._values(syntax.args, depth))
            case ast.Call(ast.Name("max" | "min" as name), [_, _, *more], []):
                self.functions[name] = syntax
                values = self._values(syntax.args, depth + len(more))
                return functools.reduce(functools.partial(call, name), values)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                refuse(syntax, f"{quoted(syntax)} can only be the test of an `if` or a `while`")
        known = "+, -, *, /, //, %, **, max, min, abs and conditionals"
        return refuse(syntax, f"{quoted(syntax)} is outside the language, which has {known}")

    def _test(self, syntax: ast.expr, depth: int) -> Expression:
        match syntax if depth <= MAX_DEPTH else None:
            case ast.Compare(left, signs, others):
                if not all(type(sign) in _SIGNS for sign in signs):
                    refuse(syntax, "a comparison must use <, >, <=, >=, == or !=")
                operands = self._values([left, *others], depth + len(signs) - 1)
                return Compare(tuple(_SIGNS[type(sign)] for sign in signs), operands)
            case ast.BoolOp(word, parts):
                tests = (self._test(part, depth + len(parts) - 1) for part in parts)
                return Call(_SIGNS[type(word)], tuple(tests))
            case ast.UnaryOp(ast.Not(), operand):
                return Call("not", (self._test(operand, depth + 1),))
            case ast.Constant(bool(truth)):
                return int(truth)
        return self._value(syntax, depth)

    def _for(self, syntax: ast.For, depth: int) -> For:
        counter, bounds = loop_head(syntax)
        self.variables.add(counter)
        body = self.block(syntax.body, depth + 1)
        return For(Name(counter), self._values(bounds, depth), body, syntax.lineno)

    def _statement(self, syntax: ast.stmt, depth: int) -> Statement:
        line = syntax.lineno
        match syntax:
            case ast.For(orelse=[_, *_]) | ast.While(orelse=[_, *_]):
                refuse(syntax, "a loop's `else` is outside the language")
            case ast.For():
                return self._for(syntax, depth)
            case ast.While(test, body):
                return While(self._test(test, depth), self.block(body, depth + 1), line)
            case ast.If(test, body, otherwise):
                blocks = self.block(body, depth + 1), self.block(otherwise, depth + 1)
                return If(self._test(test, depth), *blocks, line)
        names, parts = zip(*assignments(syntax), strict=True)
        values = self._values(parts, depth - 1)
        if names == (PRINTED,):
            if depth and not call_to("print", syntax):
                refuse(syntax, f"{quoted(syntax)} does nothing: print it, or give it a name")
            return Print(values[0], line)
        self.variables.update(names)
        return Assign(tuple(map(Name, names)), values, line)

    def block(self, statements: list[ast.stmt], depth: int) -> Block:
        return tuple(self._statement(own, depth) for own in without_idle(statements))


def _program(statements: list[ast.stmt], own: Sequence[Operation]) -> Block:
    reader = _Reader(statements, own)
    if not (program := reader.block(statements, 0)):
        raise UserError(refusals.EMPTY)
    for name in sorted(reader.variables & reader.functions.keys()):
        refuse(reader.functions[name], refusals.not_callable(name))
    last = program[-1]
    if isinstance(last, Assign) and not any(isinstance(one, Print) for one in walk(program)):
        return *program, Print(last.names[-1], last.line)
    return program


def read_python(text: str, own: Sequence[Operation] = ()) -> Block:
    """Reads a program. If it has no print and ends by setting a variable, that is its answer.

    Those of `own` that are a user's operations are looked for before ours.
    """
    return read_syntax(text, lambda statements: _program(statements, own))
