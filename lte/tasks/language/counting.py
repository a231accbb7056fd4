"""Counts what a program with blocks is made of, and the statements that it runs."""

import collections
import functools
import re
from collections.abc import Iterator

from lte.errors import UserError
from lte.tasks.language.operations import Operation
from lte.tasks.language.python import read_python
from lte.tasks.language.running import Run
from lte.tasks.language.statements import Assign, Call, For, If, While, walk

MOST_COUNTED = 8192  # Statements. A longer run is not followed to its end.
_LABELS = {
    "*": "multiply", "/": "divide", "//": "divide", "%": "divide", "**": "power",
    "if": "conditional", "and": "and, or", "or": "and, or",
    "max": "max", "min": "min", "abs": "abs",
}  # fmt: skip


def has_block(text: str) -> bool:
    """Tells whether a program has a `while` or an indented block, as the paper's never do."""
    return bool(re.search(r"\bwhile\b|:\s*(#.*)?\n", text))


def _labels(part: object) -> Iterator[str]:
    match part:
        case Call(Operation(label=label)):
            yield label
        case Call(str(operator)) if operator in _LABELS:
            yield _LABELS[operator]
        case Assign([_, _, *_]):
            yield "tuple assignment"
        case If(otherwise=otherwise):
            yield from ["if", "else"] if otherwise else ["if"]
        case For(body=body) | While(body=body):
            yield "for" if isinstance(part, For) else "while"
            if any(isinstance(inner, For | While) for inner in walk(body)):
                yield "nested loops"
    for inner in part if isinstance(part, tuple) else ():
        yield from _labels(inner)


@functools.lru_cache(maxsize=4096)  # A row is counted as it is read, and in each of its totals.
def kinds_in(text: str, own: tuple[Operation, ...]) -> collections.Counter[str]:
    """Counts each kind of block, and of operation beyond a sum. A text that is refused has none."""
    try:
        return collections.Counter(_labels(read_python(text, own)))
    except UserError:
        return collections.Counter()


class _EnoughError(Exception):
    """Ends a run that has been counted far enough."""


class _Counted(Run):
    def reach(self, line: int) -> None:
        super().reach(line)
        if self.statements == MOST_COUNTED:
            raise _EnoughError


@functools.lru_cache(maxsize=4096)
def statements_run(text: str, own: tuple[Operation, ...]) -> int | None:
    """Counts the statements that a program runs, up to `MOST_COUNTED`, if it can be followed."""
    try:
        return _Counted(read_python(text, own)).statements
    except _EnoughError:
        return MOST_COUNTED
    except UserError:
        return None
