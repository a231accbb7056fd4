"""The whole language as a tree of statements, which unlike `graph.py` holds no values.

An expression is a number, a `Name` or a `Call`. A test is a `Compare`, a `Call` of `and`, `or` or
`not`, or a bare expression. A statement's `line` is its place in the text that it was read from.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from lte.tasks.language.operations import Operation

EXACT_DIVISION = "÷"  # The `/` of a plain sum, which is arithmetic and so gives no float.


class Name(str):
    """A variable."""


class Call(NamedTuple):
    """An operator on some operands. Those of `if` are a test and the two values to choose from."""

    operator: str | Operation  # A sign such as `//`, a word such as `max`, or a user's operation.
    operands: tuple["Expression", ...]


class Compare(NamedTuple):
    """A comparison, or a chain of them. Each sign stands between two of the operands."""

    signs: tuple[str, ...]
    operands: tuple["Expression", ...]


Expression: TypeAlias = int | float | Name | Call | Compare


class Assign(NamedTuple):
    """Works out all the values, and then gives one to each name."""

    names: tuple[Name, ...]
    values: tuple[Expression, ...]
    line: int = 0


class Print(NamedTuple):
    value: Expression
    line: int = 0


class If(NamedTuple):
    test: Expression
    body: "Block"
    otherwise: "Block" = ()
    line: int = 0


class While(NamedTuple):
    test: Expression
    body: "Block"
    line: int = 0


class For(NamedTuple):
    counter: Name
    bounds: tuple[Expression, ...]  # The arguments of its `range`.
    body: "Block"
    line: int = 0


Statement: TypeAlias = Assign | Print | If | While | For
Block: TypeAlias = tuple[Statement, ...]


def call(operator: str, *operands: Expression) -> Call:
    return Call(operator, operands)


def compare(left: Expression, sign: str, right: Expression) -> Compare:
    return Compare((sign,), (left, right))


def assign(name: Name, value: Expression) -> Assign:
    return Assign((name,), (value,))


def update(name: Name, operator: str, value: Expression) -> Assign:
    """Makes a statement such as `name += value`."""
    return assign(name, call(operator, name, value))


def names_in(part: object) -> list[Name]:
    """Lists the names in any part of a program, as often as they occur."""
    if isinstance(part, tuple):
        return [name for own in part for name in names_in(own)]
    return [part] if type(part) is Name else []


def walk(block: Block) -> Iterator[Statement]:
    """Yields a block's statements, and all that are inside them."""
    for statement in block:
        yield statement
        if isinstance(statement, If):
            yield from walk(statement.body + statement.otherwise)
        elif isinstance(statement, While | For):
            yield from walk(statement.body)


def names_set(block: Block) -> set[Name]:
    """Finds the names that a block can give a value to."""
    names = set[Name]()
    for statement in walk(block):
        if isinstance(statement, Assign):
            names.update(statement.names)
        elif isinstance(statement, For):
            names.add(statement.counter)
    return names
