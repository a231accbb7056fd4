"""The limits of the language, and the words in which both of its readers refuse a program."""

import ast
import textwrap
from collections.abc import Sequence
from typing import Any, NoReturn

from lte.errors import UserError

MAX_DEPTH = 100  # Of operations on operations. In one pass, through variables too.
MAX_DIGITS = 1000
TOO_LARGE = 10**MAX_DIGITS
INEXACT = 2**53  # Beyond this, a float cannot hold every whole number.

EMPTY = "the program is empty"
TOO_DEEP = f"operations are nested more than {MAX_DEPTH} deep"
ROUNDS = "after / or a decimal point, Python rounds numbers this large: use //"


def refuse(syntax: Any, reason: str) -> NoReturn:
    """Raises a `UserError` that names the line of an expression or a statement."""
    raise UserError(f"line {syntax.lineno}: {reason}")


def quoted(syntax: ast.AST) -> str:
    """Shows the start of an expression or a statement."""
    start = ast.unparse(syntax).partition("\n")[0]
    return f"`{textwrap.shorten(start, 60, placeholder='...')}`"


def too_long(most_digits: int = MAX_DIGITS) -> str:
    return f"a value has more than {most_digits:,} digits"


def not_whole(dividend: float, divisor: float) -> str:
    return f"{int(dividend)} / {int(divisor)} is not a whole number; // rounds it down"


def not_callable(name: str) -> str:
    return f"{name!r} is a variable here, and cannot be called"


def wrong_range(bounds: Sequence[float], has_float: bool) -> str | None:
    """Says why Python would refuse these arguments of `range`, if it would."""
    if has_float:
        return "range takes no value that came from / or has a decimal point: use //"
    return "the step of a range cannot be zero" if len(bounds) == 3 and not bounds[2] else None
