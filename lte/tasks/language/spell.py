"""Writes a `Program` as the generator would, and says how it differs from the generator's."""

import collections
import enum
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from lte.errors import UserError
from lte.tasks.language.graph import Apply, Loop, Node, Number, Program, Variable

VARIABLES = "abcdefghij"


class Unlike(enum.Enum):
    """The ways in which a program can be unlike a generator's, each with the words for it."""

    LONG_NUMBER = "it has a number of {} digits; training went up to length {}"
    MANY_OPERATIONS = "it has {} operations; training went up to nesting {}"
    MANY_TURNS = "a loop takes {} turns; training went up to {}"
    NO_BLOCK = "it has no loop and no `if`; in training every program has one"
    LARGE_FACTOR = "it multiplies, divides or loops by {}; training went up to {}"
    NEGATIVE_COUNT = "a loop's count is negative; in training it never is"
    ZERO = "it has a zero or a negative number; literals in training start at 1"
    BRANCHING = "an operation has several computed operands; in training it has at most one"
    REUSE = "a variable is read twice or never; in training each is read once"


class Surprise(NamedTuple):
    """A warning that is not yet worded, so that a model can pass over a kind that it handles."""

    kind: Unlike
    figures: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.kind.value.format(*self.figures)


def _is_sum(node: Node) -> bool:
    return isinstance(node, Apply) and node.operation.symbol in ("+", "-")


class Spelling:
    """Writes a program in the generator's style, with its brackets and its names from a to j.

    The paper's generator reads a variable once, as `(v+B)` or `(v-B)`. So a variable that is read
    once in any other place is replaced there by its expression. In a `free` program it stays.
    With `keeps_names`, a variable that is set again gets no new name.
    """

    def __init__(self, program: Program, free: bool = False, keeps_names: bool = False) -> None:
        self._program, self._free = program, free
        self._reads = collections.Counter(program.nodes())
        self._leading = {node.operands[0] for node in self._reads if _is_sum(node)}
        self._starts = {  # The variables that only start a loop, and so are written with it.
            node.operands[0]
            for before, node in itertools.pairwise(program.variables)
            if isinstance(node, Loop) and (before is node.operands[0] or not keeps_names)
        }
        self._kept = dict.fromkeys(node for node in program.variables if self._is_kept(node))
        reuses = keeps_names or len(self._kept) > len(VARIABLES)
        self._names = self._reused() if reuses else self._new_names()

    def _is_kept(self, node: Variable) -> bool:
        if isinstance(node, Loop) or self._reads[node] > 1:
            return True
        if self._free:  # But for one that only starts a loop.
            return node not in self._starts
        # A number that nothing reads, such as a loop's count, has no place in the text.
        is_plain = isinstance(node.operands[0], Number)
        return node in self._leading if self._reads[node] else not is_plain

    def _new_names(self) -> dict[Node, str]:
        """Gives each assignment a name of its own, as the generator does."""
        own = {node.name: node for node in reversed(self._kept) if node.name in set(VARIABLES)}
        unused = (name for name in VARIABLES if name not in own)
        return {n: n.name if own.get(n.name) is n else next(unused) for n in self._kept}

    def _reused(self) -> dict[Node, str]:
        """Gives each assignment a name whose value is no longer needed: its old one, if it can."""
        waiting = collections.Counter(self._read_in(self._program.printed))
        waiting.update(read for node in self._kept for read in self._read_in(*node.operands))
        names, holders, latest = dict[Node, str](), dict[str, Node](), dict[str, str]()
        unwritten_first = sorted(VARIABLES, key={node.name for node in self._kept}.__contains__)
        for node in self._kept:
            waiting.subtract(self._read_in(node.operands[0]))  # A loop reads the others later.
            spare = [name for name in unwritten_first if name not in holders]
            spare += [name for name in holders if not waiting[holders[name]]]
            if not spare:
                raise UserError(f"the program needs more than {len(VARIABLES)} variables at once")
            name = own if (own := latest.get(node.name, node.name)) in spare else spare[0]
            names[node], latest[node.name], holders[name] = name, name, node
            waiting.subtract(self._read_in(*node.operands[1:]))
        return names

    def _read_in(self, *nodes: Node) -> Iterator[Node]:
        """Yields the variables that these expressions name once they are written."""
        for node in nodes:
            yield from [node] if node in self._kept else self._read_in(*node.operands)

    def _resolve(self, node: Node) -> Node:
        while isinstance(node, Variable) and node not in self._kept:
            node = node.operands[0]
        return node

    def _write(self, node: Node) -> str:
        if isinstance(node := self._resolve(node), Apply):
            return node.operation.spell([self._write(operand) for operand in node.operands])
        return self._names.get(node) or str(node.value)

    def as_program(self) -> str:
        """Returns the program task's spelling."""
        lines: list[str] = []
        for node in self._kept:
            name, (start, *rest) = self._names[node], map(self._write, node.operands)
            if isinstance(node, Loop):
                lines += [] if start == name else [f"{name}={start}"]
                lines.append(f"for x in range({rest[0]}):{name}{node.symbol}={rest[1]}")
            else:
                lines.append(f"{name}={start};")
        return "\n".join([*lines, f"print({self._write(self._program.printed)})"])

    def surprises(self, length: int, nesting: int, max_multiplier: int = 0) -> list[Surprise]:
        """Says what a generator with these limits never writes."""
        numbers = [abs(node.value) for node in self._reads if isinstance(node, Number)]
        steps, small, branching = self._program.operations(), list[int](), False
        for node in steps:
            operands = [self._resolve(operand) for operand in node.operands]
            computed = [operand for operand in operands if not isinstance(operand, Number)]
            branching |= len(computed) > 1 + (_is_sum(node) and type(operands[0]) is Variable)
            if isinstance(node, Loop):
                small.append(operands[1].value)
            elif node.operation.symbol == "*":
                factors = operands if self._free else set(operands) - set(computed)
                small += sorted(abs(factor.value) for factor in factors)[:1]
            elif "k" in node.operation.slots:
                small.append(abs(operands[node.operation.slots.index("k")].value))
        largest, most = max(small, default=0), max_multiplier or 4 * length
        digits = len(str(max(numbers)))
        found = {
            Surprise(Unlike.LONG_NUMBER, (digits, length)): max(numbers) > max(10**length, most),
            Surprise(Unlike.MANY_OPERATIONS, (len(steps), nesting)): len(steps) > nesting,
            Surprise(Unlike.LARGE_FACTOR, (largest, most)): largest > most,
            Surprise(Unlike.NEGATIVE_COUNT): min(small, default=0) < 0,
        }
        if not self._free:
            found[Surprise(Unlike.ZERO)] = 0 in numbers + small
            found[Surprise(Unlike.BRANCHING)] = branching
            found[Surprise(Unlike.REUSE)] = any(self._reads[node] != 1 for node in self._kept)
        return [surprise for surprise, applies in found.items() if applies]
