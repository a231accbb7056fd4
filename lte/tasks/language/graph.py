"""A program that takes one pass, as a graph of its values. Nodes compare by identity."""

import dataclasses
from collections.abc import Iterator

from lte.tasks.language.operations import Operation


@dataclasses.dataclass(frozen=True, eq=False)
class Node:
    """A value, and the nodes that it is computed from, in the order of the text."""

    value: int
    operands: tuple["Node", ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Number(Node):
    operands: tuple[Node, ...] = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Apply(Node):
    operation: Operation


@dataclasses.dataclass(frozen=True, eq=False)
class Variable(Node):
    """One assignment, of its first operand. Assigning to the name again makes another."""

    name: str


@dataclasses.dataclass(frozen=True, eq=False)
class Loop(Variable):
    """A variable after a loop. Its operands are the start, the count as written, and the step."""

    symbol: str  # Whether the step is added or taken away.
    count: int


@dataclasses.dataclass(frozen=True)
class Program:
    """A program's variables, in the order in which it sets them, and the value that it prints."""

    variables: tuple[Variable, ...]
    printed: Node

    def nodes(self) -> Iterator[Node]:
        """Yields what each expression is made of. A variable comes as often as it is read."""
        pending = [self.printed, *(node for own in self.variables for node in own.operands)]
        while pending:
            yield (node := pending.pop())
            pending += () if isinstance(node, Variable) else node.operands

    def operations(self) -> list[Apply | Loop]:
        """Lists the nodes that compute something."""
        loops = [node for node in self.variables if isinstance(node, Loop)]
        return [*loops, *(node for node in self.nodes() if isinstance(node, Apply))]
