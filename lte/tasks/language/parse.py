"""Reads Python text into a `Program`, and refuses whatever is outside the language."""

import ast
import operator
import re
import textwrap
import threading
import warnings
from typing import NoReturn, TypeVar

from lte.errors import UserError
from lte.tasks.language import tree
from lte.tasks.language.tree import Arithmetic, Conditional, Loop, Node, Number, Program, Variable

MAX_CHARS = 20_000
MAX_DEPTH = 100  # Of operations on operations, through variables too.
MAX_DIGITS = 1000
MAX_LOOP_COUNT = 1_000_000
# For `str.translate`: what word processors put in place of `*`, `-` and a space.
PLAIN_SIGNS = str.maketrans("×−–\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}", "*--  ")

# Threads that make traces take turns: the warning filters are global, and so is the depth counter
# of `ast.parse` in early releases of Python 3.11.
_PARSING = threading.Lock()
_TOO_LARGE = 10**MAX_DIGITS
_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
_APPLY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<": operator.lt,
    ">": operator.gt,
}
# The symbol, and whether the branches swap: `a >= b` is the opposite of `a < b`.
_COMPARISONS = {
    ast.Lt: ("<", False),
    ast.Gt: (">", False),
    ast.GtE: ("<", True),
    ast.LtE: (">", True),
}
_N = TypeVar("_N", bound=Node)


def _refuse(syntax: ast.stmt | ast.expr, reason: str) -> NoReturn:
    raise UserError(f"line {syntax.lineno}: {reason}")


def _call_to(name: str, syntax: ast.AST) -> ast.Call | None:
    call = syntax.value if isinstance(syntax, ast.Expr) else syntax
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id == name:
        return call
    return None


def _is_name(syntax: ast.AST, name: str) -> bool:
    return isinstance(syntax, ast.Name) and syntax.id == name


def _does_nothing(statement: ast.stmt) -> bool:
    """`pass`, or a string used as a comment."""
    match statement:
        case ast.Pass() | ast.Expr(value=ast.Constant(value=str())):
            return True
    return False


class _Reader:
    def __init__(self, literal: bool) -> None:
        self.literal = literal
        self.scope: dict[str, Variable | Loop] = {}
        self.definitions: list[Variable | Loop] = []
        self.depth: dict[Node, int] = {}

    def limited(self, node: _N, syntax: ast.stmt | ast.expr) -> _N:
        self.depth[node] = 1 + max((self.depth[child] for child in tree.operands(node)), default=-1)
        if self.depth[node] > MAX_DEPTH:
            _refuse(syntax, f"operations are nested more than {MAX_DEPTH} deep")
        if abs(node.value) >= _TOO_LARGE:
            _refuse(syntax, f"a value has more than {MAX_DIGITS:,} digits")
        return node

    def define(self, node: Variable | Loop, syntax: ast.stmt) -> None:
        if node.name in ("print", "range"):
            _refuse(syntax, f"{node.name!r} cannot be a variable's name")
        self.scope[node.name] = self.limited(node, syntax)
        self.definitions.append(node)

    def arithmetic(self, left: Node, symbol: str, right: Node, syntax: ast.expr) -> Node:
        value = _APPLY[symbol](left.value, right.value)
        return self.limited(Arithmetic(value, left, symbol, right), syntax)

    def conditional(self, test: ast.expr, then: Node, otherwise: Node) -> Node:
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                return self.conditional(inner, otherwise, then)
            case ast.Compare(left=a, ops=[op], comparators=[b]) if type(op) in _COMPARISONS:
                symbol, swap = _COMPARISONS[type(op)]
                if swap:
                    then, otherwise = otherwise, then
                left, right = self.expression(a), self.expression(b)
                value = (then if _APPLY[symbol](left.value, right.value) else otherwise).value
                return self.limited(Conditional(value, then, left, symbol, right, otherwise), test)
        _refuse(test, "a condition must compare two values with <, >, <= or >=")

    def expression(self, syntax: ast.expr) -> Node:
        match syntax:
            case ast.Constant(value=int() as value) if not isinstance(value, bool):
                return self.limited(Number(value), syntax)
            case ast.Constant(value=other):
                _refuse(syntax, f"only integers are in the language, not {repr(other)[:40]}")
            case ast.Name(id=name):
                return self.scope.get(name) or _refuse(syntax, f"{name!r} has no value here")
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.expression(operand)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() as operand) if self.literal:
                return self.limited(Number(-self.expression(operand).value), syntax)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                zero = self.limited(Number(0), syntax)
                return self.arithmetic(zero, "-", self.expression(operand), syntax)
            case ast.BinOp(
                left=a, op=ast.Add() | ast.Sub() as op, right=ast.UnaryOp(ast.USub(), b)
            ) if not self.literal:
                symbol = "-" if isinstance(op, ast.Add) else "+"
                return self.arithmetic(self.expression(a), symbol, self.expression(b), syntax)
            case ast.BinOp(left=a, op=op, right=b) if type(op) in _SYMBOLS:
                left, right = self.expression(a), self.expression(b)
                return self.arithmetic(left, _SYMBOLS[type(op)], right, syntax)
            case ast.IfExp(test=test, body=then, orelse=otherwise):
                return self.conditional(test, self.expression(then), self.expression(otherwise))
        shown = textwrap.shorten(ast.unparse(syntax), 60, placeholder="...")
        _refuse(syntax, f"`{shown}` is outside the language, which has +, -, * and conditionals")

    def assignment(self, statement: ast.stmt) -> tuple[str, ast.expr]:
        """The name that a statement sets, and to what."""
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                return name, value
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                return name, value
            case ast.AugAssign(target=ast.Name(id=name) as target, op=op, value=value):
                return name, ast.copy_location(ast.BinOp(target, op, value), statement)
        shown = ast.unparse(statement).partition("\n")[0][:60]
        _refuse(
            statement,
            f"`{shown}` is outside the language, which has assignments, `for` loops over a range, "
            "conditionals and one final print(...)",
        )

    def effect(self, statement: ast.stmt) -> tuple[str | None, Node]:
        """The name that a statement sets (None if it prints), and the value."""
        if call := _call_to("print", statement):
            if len(call.args) != 1 or call.keywords:
                _refuse(statement, "print takes exactly one value")
            return None, self.expression(call.args[0])
        if isinstance(statement, ast.Expr):  # A bare expression prints, as at Python's prompt.
            return None, self.expression(statement.value)
        if not isinstance(statement, ast.If):
            name, value = self.assignment(statement)
            return name, self.expression(value)
        if len(statement.body) == 1 and len(statement.orelse) <= 1:
            changed, then = self.effect(statement.body[0])
            unchanged = changed, self.scope.get(changed or "")
            other, otherwise = self.effect(statement.orelse[0]) if statement.orelse else unchanged
            if other == changed and otherwise:
                return changed, self.conditional(statement.test, then, otherwise)
        _refuse(statement, "both branches of an `if` must set the same one variable, or print")

    def loop_count(self, syntax: ast.expr) -> tuple[int, Node | None]:
        call = _call_to("range", syntax)
        if not call or call.keywords or not 1 <= len(call.args) <= 3:
            _refuse(syntax, "a loop must run over range(...)")
        nodes = [self.expression(argument) for argument in call.args]
        bounds = [node.value for node in nodes]
        if bounds[2:] == [0]:
            _refuse(syntax, "the step of a range cannot be zero")
        count = len(range(*bounds)[: MAX_LOOP_COUNT + 1])
        if count > MAX_LOOP_COUNT:
            _refuse(syntax, f"a loop may run at most {MAX_LOOP_COUNT:,} times")
        if not self.literal:
            return count, None
        if len(nodes) == 3 and bounds[2] != 1:
            _refuse(syntax, "for this model, a range cannot have a step")
        return count, self.arithmetic(nodes[1], "-", nodes[0], syntax) if nodes[1:] else nodes[0]

    def loop(self, statement: ast.For) -> None:
        count, times = self.loop_count(statement.iter)
        body = [line for line in statement.body if not _does_nothing(line)]
        if any(isinstance(line, ast.For | ast.While) for line in body):
            _refuse(statement, "a loop inside a loop is outside the language")
        if len(body) != 1 or statement.orelse or not isinstance(statement.target, ast.Name):
            _refuse(statement, "a loop has one counter and one statement, such as `v += 5`")
        counter, (name, value) = statement.target.id, self.assignment(body[0])
        if counter in ("print", "range"):
            _refuse(statement, f"{counter!r} cannot be a counter's name")
        match value:
            case ast.BinOp(left=a, op=ast.Add() | ast.Sub() as op, right=step) if _is_name(a, name):
                symbol = _SYMBOLS[type(op)]
            case ast.BinOp(left=step, op=ast.Add(), right=b) if _is_name(b, name):
                symbol = "+"
            case _:
                _refuse(value, "a loop may only add to one variable or subtract from it")
        if name == counter or any(
            _is_name(n, name) or _is_name(n, counter) for n in ast.walk(step)
        ):
            _refuse(value, "a loop must add the same amount each time, and not use its counter")
        start = self.expression(ast.copy_location(ast.Name(name), value))
        amount = self.expression(step)
        total = _APPLY[symbol](start.value, count * amount.value)
        self.scope.pop(counter, None)
        self.define(Loop(total, name, start, count, times, symbol, amount), statement)

    def assign_together(
        self, targets: list[ast.expr], values: list[ast.expr], at: ast.stmt
    ) -> None:
        nodes = [self.expression(value) for value in values]
        if len(targets) != len(values) or not all(isinstance(t, ast.Name) for t in targets):
            _refuse(at, "an assignment needs one plain name for each value")
        for target, node in zip(targets, nodes, strict=True):
            self.define(Variable(node.value, ast.unparse(target), node), at)

    def program(self, statements: list[ast.stmt]) -> Program:
        for statement in statements:
            match statement:
                case ast.For():
                    self.loop(statement)
                case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
                    self.assign_together(names, values, statement)
                case ast.Assign(targets=[_, _, *_] as names, value=value):
                    self.assign_together(names, [value] * len(names), statement)
                case _:
                    name, node = self.effect(statement)
                    if name is not None:
                        self.define(Variable(node.value, name, node), statement)
                    elif statement is statements[-1]:
                        return Program(tuple(self.definitions), node)
                    else:
                        _refuse(statement, "a program prints once, in its last statement")
        _refuse(statements[-1], "the program must end with print(...)")


def parse(text: str, literal: bool = False) -> Program:
    """Reads a program. A `UserError` gives the line and the reason if it is refused.

    With `literal`, negative numbers and a loop's count are kept as they are written. Otherwise
    they take the forms that the paper's programs have: `(0-5)`, and a plain number.
    """
    if len(text) > MAX_CHARS:
        raise UserError(f"the program has {len(text):,} characters; the limit is {MAX_CHARS:,}")
    text = text.replace("\r\n", "\n").replace("\r", "\n").translate(PLAIN_SIGNS)
    text = re.sub(r"(?<![\w.])0+(?=\d)", "", text)  # Padding, which Python refuses: `031+008`.
    # Comment lines go first, since they need not share the code's indentation.
    text = re.sub(r"""(?m)^[ \t]*#(?!.*("{3}|'{3})).*$""", "", text.removeprefix("\ufeff"))
    text = re.sub(r"(?<=[\d)])[ \t]*=\s*\Z", "", text)  # A sum as a question: `12+30=`.
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            module = ast.parse(textwrap.dedent(text).lstrip(" \t").rstrip())
        statements = [statement for statement in module.body if not _does_nothing(statement)]
        if not statements:
            raise UserError("the program is empty")
        return _Reader(literal).program(statements)
    except SyntaxError as error:
        raise UserError(f"line {error.lineno or 1}: not valid Python ({error.msg})") from None
    except (RecursionError, MemoryError):
        raise UserError(f"operations are nested more than {MAX_DEPTH} deep") from None
    except UserError:
        raise
    except ValueError as error:  # A null byte, or a broken character.
        raise UserError(f"not valid Python ({error})") from None
