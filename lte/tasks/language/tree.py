"""The language as a graph of values. Nodes compare by identity."""

import dataclasses
from collections.abc import Iterator


@dataclasses.dataclass(frozen=True, eq=False)
class Number:
    value: int


@dataclasses.dataclass(frozen=True, eq=False)
class Arithmetic:
    value: int
    left: "Node"
    symbol: str  # +, - or *
    right: "Node"


@dataclasses.dataclass(frozen=True, eq=False)
class Conditional:
    value: int
    then: "Node"
    left: "Node"
    symbol: str  # < or >
    right: "Node"
    otherwise: "Node"


@dataclasses.dataclass(frozen=True, eq=False)
class Variable:
    """One assignment. Assigning to the name again makes another."""

    value: int
    name: str
    start: "Node"


@dataclasses.dataclass(frozen=True, eq=False)
class Loop:
    """A variable after `step` has been added to it, or taken from it, `count` times."""

    value: int
    name: str
    start: "Node"
    count: int
    times: "Node | None"  # The count as the program has it, if it was parsed literally.
    symbol: str
    step: "Node"


Node = Number | Arithmetic | Conditional | Variable | Loop


@dataclasses.dataclass(frozen=True)
class Program:
    """A program's variables, and the value that it prints."""

    definitions: tuple[Variable | Loop, ...]  # In the order in which they run.
    printed: Node


def operands(node: Node) -> list[Node]:
    """Lists the nodes that a node's value is computed from."""
    return [child for child in vars(node).values() if isinstance(child, Node)]


def walk(program: Program) -> Iterator[Node]:
    """Every node once."""
    pending: list[Node] = [program.printed, *program.definitions]
    seen: set[Node] = set()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += operands(node)
            yield node
