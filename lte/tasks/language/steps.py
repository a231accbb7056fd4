"""A program's intermediate values, in the order in which it computes them."""

import re

from lte.errors import UserError
from lte.tasks.language import tree
from lte.tasks.language.parse import parse
from lte.tasks.language.reading import operations
from lte.tasks.language.tree import Arithmetic, Conditional, Loop, Node, Number

Step = tuple[str, str]  # What is worked out, such as `12 + 30`, and its value.


def _digits(left: int, right: int) -> Step:
    """How the digits of two numbers compare, place by place."""
    a, b = str(abs(left)), str(abs(right))
    pairs = zip(a.zfill(len(b)), b.zfill(len(a)), strict=True)
    return f"digits of {a}, {b}", "".join("<" if x < y else ">" if x > y else "=" for x, y in pairs)


def _sum(left: int, symbol: str, right: int) -> list[Step]:
    """If one magnitude is taken from the other, they are compared first, to find the sign."""
    subtracts = (left < 0) ^ (right < 0) ^ (symbol == "-")
    total = f"{left} {symbol} {right}", str(left - right if symbol == "-" else left + right)
    return [_digits(left, right), total] if subtracts else [total]


def _product(value: int, times: int) -> list[Step]:
    """As in long multiplication, the multiplier's last digit comes first."""
    units = times % 10
    if times < 10:
        return [(f"{value} * {times}", str(value * times))]
    rest = f"{value} * {times - units} + {value * units}"
    return [(f"{value} * {units}", str(value * units)), (rest, str(value * times))]


def _own_steps(node: Node) -> list[Step]:
    match node:
        case Arithmetic(_, left, "*", right):  # The multiplier is the smaller literal.
            times, other = sorted((left, right), key=lambda x: (type(x) is not Number, x.value))
            return _product(other.value, times.value)
        case Arithmetic(_, left, symbol, right):
            return _sum(left.value, symbol, right.value)
        case Conditional(value, then, left, symbol, right, otherwise):
            holds = left.value < right.value if symbol == "<" else left.value > right.value
            return [
                _digits(left.value, right.value),
                (f"{left.value} {symbol} {right.value}", str(int(holds))),
                (f"{then.value} if {holds} else {otherwise.value}", str(value)),
            ]
        case Loop(value, _, start, count, _, symbol, step):
            product = _product(-step.value if symbol == "-" else step.value, count)
            return [*product, *_sum(start.value, "+", value - start.value)]
    return []


def steps(text: str) -> list[Step]:
    """Each operation's steps, after those of its operands."""
    program, seen, found = parse(text), set[Node](), list[Step]()

    def visit(node: Node) -> None:
        if node not in seen:
            seen.add(node)
            for operand in tree.operands(node):
                visit(operand)
            found.extend(_own_steps(node))

    for node in (*program.definitions, program.printed):
        visit(node)
    return found


def region(text: str, free: bool = False) -> str:
    """Words for the programs that are about as hard as this one."""
    try:
        nodes = list(tree.walk(parse(text, literal=free)))
    except UserError:
        return "other programs"
    count = sum(isinstance(node, Arithmetic | Conditional | Loop) for node in nodes)
    sizes = [len(number) for number in re.findall(r"\d+", re.sub(r"range\(\d+\)", "", text))]
    kind = f"{count} operations" if count > 1 else operations(text, free)[-1]
    uneven = " and much shorter ones" if max(sizes) - min(sizes) > 1 and "*" not in text else ""
    return f"{kind} on {max(sizes)}-digit numbers{uneven}"
