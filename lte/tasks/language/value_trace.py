"""A program's intermediate values, in the order in which it computes them."""

from typing import NamedTuple, NoReturn

from lte.errors import UserError
from lte.tasks.language.graph import Apply, Loop, Node, Number
from lte.tasks.language.operations import Operation
from lte.tasks.language.parse import parse

STEP = r"-?\d+|[<=>]+"  # A well-formed step, as a model writes it.


class TraceStep(NamedTuple):
    """One step of a trace."""

    description: str  # What is worked out, such as `12 + 30`.
    value: str  # As people read it.
    mark: str = ""  # What a trace in columns writes before the value.


def no_rule(operation: Operation) -> NoReturn:
    """Refuses to trace an operation. Only the paper's have rules."""
    raise UserError(f"operation {operation.label!r} has no rule for a trace")


def _digits(left: int, right: int) -> TraceStep:
    """How the digits of two numbers compare, place by place."""
    a, b = str(abs(left)), str(abs(right))
    pairs = zip(a.zfill(len(b)), b.zfill(len(a)), strict=True)
    verdicts = "".join("<" if x < y else ">" if x > y else "=" for x, y in pairs)
    return TraceStep(f"digits of {a}, {b}", verdicts)


def _sum(left: int, symbol: str, right: int) -> list[TraceStep]:
    """If one magnitude is taken from the other, they are compared first, to find the sign."""
    subtracts = (left < 0) ^ (right < 0) ^ (symbol == "-")
    total = TraceStep(
        f"{left} {symbol} {right}", str(left - right if symbol == "-" else left + right)
    )
    return [_digits(left, right), total] if subtracts else [total]


def _product(value: int, times: int) -> list[TraceStep]:
    """As in long multiplication, the multiplier's last digit comes first."""
    units = times % 10
    if times < 10:
        return [TraceStep(f"{value} * {times}", str(value * times))]
    rest = f"{value} * {times - units} + {value * units}"
    return [
        TraceStep(f"{value} * {units}", str(value * units)),
        TraceStep(rest, str(value * times)),
    ]


def _own_steps(node: Node) -> list[TraceStep]:
    match node:
        case Apply(_, factors, Operation(symbol="*")):  # The multiplier is the smaller literal.
            times, other = sorted(factors, key=lambda x: (type(x) is not Number, x.value))
            return _product(other.value, times.value)
        case Apply(_, (left, right), Operation(symbol="+" | "-" as symbol)):
            return _sum(left.value, symbol, right.value)
        case Apply(value, (then, left, right, otherwise), Operation(symbol="<" | ">" as symbol)):
            holds = left.value < right.value if symbol == "<" else left.value > right.value
            return [
                _digits(left.value, right.value),
                TraceStep(f"{left.value} {symbol} {right.value}", str(int(holds))),
                TraceStep(f"{then.value} if {holds} else {otherwise.value}", str(value)),
            ]
        case Apply():
            no_rule(node.operation)
        case Loop(value, (start, _, step), _, symbol, count):
            product = _product(-step.value if symbol == "-" else step.value, count)
            return [*product, *_sum(start.value, "+", value - start.value)]
    return []


def steps(text: str) -> list[TraceStep]:
    """Each operation's steps, after those of its operands."""
    program, seen, found = parse(text), set[Node](), list[TraceStep]()

    def visit(node: Node) -> None:
        if node not in seen:
            seen.add(node)
            for operand in node.operands:
                visit(operand)
            found.extend(_own_steps(node))

    for node in (*program.variables, program.printed):
        visit(node)
    return found
