"""Writes a `Program` as the generator would, and says how it differs from the generator's."""

import collections

from lte.errors import UserError
from lte.tasks.language import tree
from lte.tasks.language.tree import Arithmetic, Conditional, Loop, Node, Number, Program, Variable

VARIABLES = "abcdefghij"
MAX_INPUTS = 4  # In a free program: the variables that are given a number or another variable.
LONG_NUMBER = "it has a number of "
HAS_ZERO = "it has a zero or a negative number; literals in training start at 1"


class Spelling:
    """The generator reads a plain variable only once, as `(v+B)` or `(v-B)`.

    A variable that is read once in any other place is replaced there by its expression. No
    arithmetic is ever done for the model, except that a range's bounds become its count.
    For `free` programs, which are parsed literally, variables and counts stay as they are.
    """

    def __init__(self, program: Program, free: bool = False) -> None:
        self._free = free
        self._program, self._nodes = program, list(tree.walk(program))
        self._reads = collections.Counter(
            [program.printed, *(child for node in self._nodes for child in tree.operands(node))]
        )
        self._leading = {
            n.left for n in self._nodes if isinstance(n, Arithmetic) and n.symbol != "*"
        }
        self._kept = [node for node in program.definitions if self._is_kept(node)]
        if len(self._kept) > len(VARIABLES):
            raise UserError(
                f"the program needs {len(self._kept)} variables; the language has {len(VARIABLES)}"
            )
        own = {node.name: node for node in reversed(self._kept) if node.name in set(VARIABLES)}
        unused = (name for name in VARIABLES if name not in own)
        self._names: dict[Node, str] = {
            node: node.name if own.get(node.name) is node else next(unused) for node in self._kept
        }

    def _is_kept(self, node: Variable | Loop) -> bool:
        if self._free and isinstance(node, Variable):  # But for one that only starts a loop.
            starts = (other.start for other in self._nodes if isinstance(other, Loop))
            return self._reads[node] != 1 or node not in starts
        if isinstance(node, Loop) or self._reads[node] > 1 or node in self._leading:
            return True
        # A number that nothing reads, such as a loop's count, has no place in the text.
        return not self._reads[node] and not isinstance(node.start, Number)

    def _resolve(self, node: Node) -> Node:
        while isinstance(node, Variable) and node not in self._names:
            node = node.start
        return node

    def _write(self, node: Node) -> str:
        match node := self._resolve(node):
            case Number(value):
                return str(value)
            case Arithmetic(_, left, symbol, right):
                return f"({self._write(left)}{symbol}{self._write(right)})"
            case Conditional(_, then, left, symbol, right, otherwise):
                test = f"{self._write(left)}{symbol}{self._write(right)}"
                return f"({self._write(then)} if {test} else {self._write(otherwise)})"
        return self._names[node]

    def as_program(self) -> str:
        """Returns the program task's spelling."""
        lines = []
        for node in self._kept:
            name, end = self._names[node], ";" if isinstance(node, Variable) else ""
            lines.append(f"{name}={self._write(node.start)}{end}")
            if isinstance(node, Loop):
                update = f"{name}{node.symbol}={self._write(node.step)}"
                count = self._write(node.times) if node.times else node.count
                lines.append(f"for x in range({count}):{update}")
        return "\n".join([*lines, f"print({self._write(self._program.printed)})"])

    def as_addition(self) -> str | None:
        """The addition task's spelling, if the program only adds two numbers."""

        def plain(node: Node) -> Node:
            return plain(node.start) if isinstance(node, Variable) else node

        total = plain(self._program.printed)
        if isinstance(total, Arithmetic) and total.symbol == "+":
            match plain(total.left), plain(total.right):
                case Number(a), Number(b):
                    return f"print({a}+{b})"
        return None

    def surprises(self, length: int, nesting: int, max_multiplier: int = 0) -> list[str]:
        """Says what a model that was trained up to these limits has never seen."""
        numbers = [abs(node.value) for node in self._nodes if isinstance(node, Number)]
        loops = [node for node in self._nodes if isinstance(node, Loop)]
        small = [node.count for node in loops]
        steps = [n for n in self._nodes if isinstance(n, Arithmetic | Conditional | Loop)]
        branching = False
        for node in steps:
            operands = [self._resolve(child) for child in tree.operands(node)]
            computed = [child for child in operands if not isinstance(child, Number)]
            assigned = isinstance(node, Arithmetic) and isinstance(operands[0], Variable)
            branching |= len(computed) > 1 + assigned
            if isinstance(node, Arithmetic) and node.symbol == "*":
                factors = operands if self._free else set(operands) - set(computed)
                small += sorted(abs(child.value) for child in factors)[:1]
        largest, most = max(small, default=0), max_multiplier or 4 * length
        found = {
            f"{LONG_NUMBER}{len(str(max(numbers)))} digits; training went up to length {length}":
                max(numbers) > max(10**length, most),
            f"it has {len(steps)} operations; training went up to nesting {nesting}":
                len(steps) > nesting,
            f"it multiplies by or loops {largest}; training went up to {most}": largest > most,
        }  # fmt: skip
        if self._free:
            plain = sum(
                isinstance(self._resolve(n.start), Number | Variable | Loop)
                for n in self._kept
                if n not in loops
            )
            found |= {
                f"it gives {plain} variables a plain value; training went up to {MAX_INPUTS}":
                    plain > MAX_INPUTS,
                "a loop's count is negative; in training it never is":
                    any(node.times and node.times.value < 0 for node in loops),
            }  # fmt: skip
        else:
            found |= {
                HAS_ZERO: 0 in numbers + small,
                "an operation has several computed operands; in training it has at most one":
                    branching,
                "a variable is read twice or never; in training each is read once":
                    any(self._reads[node] != 1 for node in self._kept),
            }  # fmt: skip
        return [message for message, applies in found.items() if applies]
