"""A program's intermediate values, in the order in which it computes them."""

import re

from lte.errors import UserError
from lte.tasks.language import tree
from lte.tasks.language.parse import parse
from lte.tasks.language.reading import operations
from lte.tasks.language.tree import Arithmetic, Conditional, Loop, Node, Number

Step = tuple[str, str]  # What is worked out, such as `12 + 30`, and its value.


def _product(value: int, times: int) -> list[tuple[str, int]]:
    """As in long multiplication, the multiplier's last digit comes first."""
    if times < 10:
        return [(f"{value} * {times}", value * times)]
    units = times % 10
    rest = f"{value} * {times - units} + {value * units}"
    return [(f"{value} * {units}", value * units), (rest, value * times)]


def _own_steps(node: Node) -> list[tuple[str, int]]:
    match node:
        case Arithmetic(_, left, "*", right):  # The multiplier is the smaller literal.
            times, other = sorted((left, right), key=lambda x: (type(x) is not Number, x.value))
            return _product(other.value, times.value)
        case Arithmetic(value, left, symbol, right):
            return [(f"{left.value} {symbol} {right.value}", value)]
        case Conditional(value, then, left, symbol, right, otherwise):
            test = f"{left.value} {symbol} {right.value}"
            holds = left.value < right.value if symbol == "<" else left.value > right.value
            return [(test, int(holds)), (f"{then.value} if {holds} else {otherwise.value}", value)]
        case Loop(value, _, start, count, symbol, step):
            product = _product(-step.value if symbol == "-" else step.value, count)
            return [*product, (f"{start.value} + {value - start.value}", value)]
    return []


def steps(text: str) -> list[Step]:
    """Each operation's value, after those of its operands.

    A loop has its product first, and a conditional its comparison, as 1 or 0.
    """
    program, seen, found = parse(text), set[Node](), list[Step]()

    def visit(node: Node) -> None:
        if node not in seen:
            seen.add(node)
            for operand in tree.operands(node):
                visit(operand)
            found.extend((label, str(value)) for label, value in _own_steps(node))

    for node in (*program.definitions, program.printed):
        visit(node)
    return found


def region(text: str) -> str:
    """Words for the programs that are about as hard as this one."""
    try:
        nodes = list(tree.walk(parse(text)))
    except UserError:
        return "other programs"
    count = sum(isinstance(node, Arithmetic | Conditional | Loop) for node in nodes)
    sizes = [len(number) for number in re.findall(r"\d+", re.sub(r"range\(\d+\)", "", text))]
    kind = f"{count} operations" if count > 1 else operations(text)[-1]
    uneven = " and much shorter ones" if max(sizes) - min(sizes) > 1 and "*" not in text else ""
    return f"{kind} on {max(sizes)}-digit numbers{uneven}"
