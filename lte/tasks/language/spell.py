"""Writes a `Program` as the generator would, and says how it differs from the generator's."""

import collections

from lte.errors import UserError
from lte.tasks.language import tree
from lte.tasks.language.tree import Arithmetic, Conditional, Loop, Node, Number, Program, Variable

VARIABLES = "abcdefghij"
HAS_ZERO = "it has a zero or a negative number; literals in training start at 1"


class Spelling:
    """The generator reads a plain variable only once, as `(v+B)` or `(v-B)`.

    A variable that is read once in any other place is replaced there by its expression. No
    arithmetic is ever done for the model, except that a range's bounds become its count.
    """

    def __init__(self, program: Program) -> None:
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
        free = (name for name in VARIABLES if name not in own)
        self._names: dict[Node, str] = {
            node: node.name if own.get(node.name) is node else next(free) for node in self._kept
        }

    def _is_kept(self, node: Variable | Loop) -> bool:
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
                lines.append(f"for x in range({node.count}):{update}")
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

    def surprises(self, trained_length: int, trained_nesting: int) -> list[str]:
        """What a model that was trained up to this difficulty has never seen."""
        numbers = [node.value for node in self._nodes if isinstance(node, Number)]
        small = [node.count for node in self._nodes if isinstance(node, Loop)]
        steps = [n for n in self._nodes if isinstance(n, Arithmetic | Conditional | Loop)]
        branching = False
        for node in steps:
            operands = [self._resolve(child) for child in tree.operands(node)]
            computed = [child for child in operands if not isinstance(child, Number)]
            assigned = isinstance(node, Arithmetic) and isinstance(operands[0], Variable)
            branching |= len(computed) > 1 + assigned
            if isinstance(node, Arithmetic) and node.symbol == "*":
                small += sorted(child.value for child in operands if isinstance(child, Number))[:1]
        digits, most = len(str(max(numbers))), 4 * trained_length
        found = {
            f"it has a number of {digits} digits; training went up to length {trained_length}":
                max(numbers) > 10**trained_length,
            f"it has {len(steps)} operations; training went up to nesting {trained_nesting}":
                len(steps) > trained_nesting,
            f"it multiplies by or loops {max(small, default=0)}; training went up to {most}":
                max(small, default=0) > most,
            HAS_ZERO: 0 in numbers + small,
            "an operation has several computed operands; in training it has at most one": branching,
            "a variable is read twice or never; in training each is read once":
                any(self._reads[node] != 1 for node in self._kept),
        }  # fmt: skip
        return [message for message, applies in found.items() if applies]
