"""Turns a user's text into Python's syntax tree, and picks the plain statements of that apart."""

import ast
import re
import textwrap
import threading
import warnings
from collections.abc import Callable
from typing import TypeVar

from lte.errors import UserError
from lte.tasks.language.refusals import TOO_DEEP, quoted, refuse

MAX_CHARS = 20_000
_MAX_SHARED = 100_000  # Nodes of `a = b = ...`, whose value is read once for each name.
# For `str.translate`: what word processors put in place of `*`, `-` and a space.
PLAIN_SIGNS = str.maketrans("×−–\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}", "*--  ")

# Threads that make traces take turns: the warning filters are global, and so is the depth counter
# of `ast.parse` in early releases of Python 3.11.
_PARSING = threading.Lock()
PRINTED = "print"  # The name that a print is said to set.
_RESERVED = {"print", "range"}
_T = TypeVar("_T")


def call_to(name: str, syntax: ast.AST) -> ast.Call | None:
    """Returns an expression or a statement if it is a call to this function."""
    call = syntax.value if isinstance(syntax, ast.Expr) else syntax
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id == name:
        return call
    return None


def without_idle(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Drops each `pass`, and each string that is used as a comment."""
    return [statement for statement in statements if not _does_nothing(statement)]


def _does_nothing(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(value=ast.Constant(value=str())):
            return True
    return False


def is_plain_sum(statements: list[ast.stmt]) -> bool:
    """Tells whether a program is only numbers and signs, as in `72 / 8`."""
    kinds = ast.Expr | ast.Constant | ast.BinOp | ast.UnaryOp | ast.operator | ast.unaryop
    return all(isinstance(part, kinds) for line in statements for part in ast.walk(line))


def whole_number(syntax: ast.Constant) -> int | float:
    """Returns a literal's value, and refuses any but a whole number."""
    value = syntax.value
    if type(value) is not int and not (type(value) is float and value.is_integer()):
        refuse(syntax, f"only whole numbers are in the language, not {value!r:.40}")
    return value


def loop_head(loop: ast.For) -> tuple[str, list[ast.expr]]:
    """Returns the counter of a `for`, and the arguments of its `range`."""
    call = call_to("range", loop.iter)
    if not call or call.keywords or not 1 <= len(call.args) <= 3:
        refuse(loop, "a loop must run over range(...)")
    if not isinstance(loop.target, ast.Name) or loop.target.id in _RESERVED:
        refuse(loop, f"{quoted(loop.target)} cannot be a counter's name")
    return loop.target.id, call.args


def assignments(statement: ast.stmt) -> list[tuple[str, ast.expr]]:
    """Lists the names that a statement sets, and to what. A bare expression prints."""
    if call := call_to("print", statement):
        if len(call.args) != 1 or call.keywords:
            refuse(statement, "print takes exactly one value")
        return [(PRINTED, call.args[0])]
    match statement:
        case ast.Expr(value):
            return [(PRINTED, value)]
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            pass
        case ast.Assign(targets, value):
            if targets[1:] and len(targets) * len([*ast.walk(value)]) > _MAX_SHARED:
                refuse(statement, "too many names are given one long expression")
            values = [value] * len(targets)
        case ast.AnnAssign(target, _, ast.expr() as value):
            targets, values = [target], [value]
        case ast.AugAssign(target, op, value):
            targets, values = [target], [ast.copy_location(ast.BinOp(target, op, value), statement)]
        case _:
            known = "assignments, `if`, `while`, `for` over a range, and print"
            refuse(statement, f"{quoted(statement)} is outside the language, which has {known}")
    names = [target.id for target in targets if isinstance(target, ast.Name)]
    if not len(names) == len(targets) == len(values):
        refuse(statement, "an assignment needs one plain name for each value")
    for name in _RESERVED.intersection(names):
        refuse(statement, f"{name!r} cannot be a variable's name")
    return list(zip(names, values, strict=True))


def read_syntax(text: str, read: Callable[[list[ast.stmt]], _T]) -> _T:
    """Parses a text as people paste it, and has `read` make something of its statements."""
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
        return read(without_idle(module.body))
    except SyntaxError as error:
        raise UserError(f"line {error.lineno or 1}: not valid Python ({error.msg})") from None
    except (RecursionError, MemoryError):
        raise UserError(TOO_DEEP) from None
    except UserError:
        raise
    except ValueError as error:  # A null byte, or a broken character.
        raise UserError(f"not valid Python ({error})") from None
