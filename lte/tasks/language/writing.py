"""Writes a tree of statements as Python, with every operation in brackets and one-letter names."""

from collections.abc import Iterator, Sequence

from lte.errors import UserError
from lte.tasks.language.spell import VARIABLES
from lte.tasks.language.statements import (
    EXACT_DIVISION,
    Assign,
    Block,
    Call,
    Compare,
    Expression,
    For,
    If,
    Name,
    Print,
    While,
    names_in,
)

_AUGMENTED = "+", "-", "*", "//", "%"


class Writer:
    """Writes one program.

    Args:
      letters: Those to give to its variables, in the order in which they are first written.
      is_core: Whether it is in the core. Then a test stands in brackets, an assignment ends in `;`
        as the paper's do, and every block ends at a `pass` or an `else`.
    """

    def __init__(self, letters: Sequence[str], is_core: bool) -> None:
        self._unused, self._is_core = iter(letters), is_core
        self.letters: dict[str, str] = {}  # Of each variable.

    def _letter(self, name: Name) -> str:
        if name not in self.letters:
            if not (letter := next(self._unused, "")):
                raise UserError(f"the program needs more than {len(VARIABLES)} variables")
            self.letters[name] = letter
        return self.letters[name]

    def _value(self, expression: Expression) -> str:
        if type(expression) is Name:
            return self._letter(expression)
        if not isinstance(expression, tuple):
            return str(int(expression))
        parts = [*map(self._value, expression.operands)]
        if isinstance(expression, Compare):
            return "".join(map(str.__add__, ("", *expression.signs), parts))
        if not isinstance(operator := expression.operator, str):
            return operator.spell(parts)
        match operator:
            case "max" | "min" | "abs":
                return f"{operator}({','.join(parts)})"
            case "if":
                return f"({parts[1]} if {parts[0]} else {parts[2]})"
            case "and" | "or":
                return f"({f' {operator} '.join(parts)})"
            case "not":
                return f"(not {parts[0]})"
            case "**" if parts[0][0] == "-":  # That binds more tightly than a minus sign.
                parts[0] = f"({parts[0]})"
        sign = "//" if operator in ("/", EXACT_DIVISION) else operator
        return f"({parts[0]}{sign}{parts[1]})"

    def _values(self, expressions: Sequence[Expression]) -> str:
        return ",".join(map(self._value, expressions))

    def _head(self, keyword: str, test: Expression) -> str:
        text = self._value(test)
        return f"{keyword}({text}):" if self._is_core else f"{keyword} {text}:"

    def _assignment(self, names: tuple[Name, ...], values: tuple[Expression, ...]) -> str:
        if self._is_core:
            return f"{self._values(names)}={self._values(values)};"
        match values:
            case [Call(sign, (left, right))] if sign in _AUGMENTED and left == names[0]:
                return f"{self._values(names)}{sign}={self._value(right)}"
        return f"{self._values(names)}={self._values(values)}"

    def _inside(self, block: Block, indent: str, is_last: bool = True) -> Iterator[str]:
        yield from self._lines(block, f"{indent} ")
        if not block or self._is_core and is_last:
            yield f"{indent} pass"

    def _lines(self, block: Block, indent: str) -> Iterator[str]:
        for statement in block:
            match statement:
                case Assign(names, values):
                    yield indent + self._assignment(names, values)
                case Print(value):
                    yield f"{indent}print({self._value(value)})"
                case While(test, body):
                    yield indent + self._head("while", test)
                    yield from self._inside(body, indent)
                case For(counter, bounds, body):
                    yield f"{indent}for {self._letter(counter)} in range({self._values(bounds)}):"
                    yield from self._inside(body, indent)
                case If(test, body, otherwise):
                    yield indent + self._head("if", test)
                    yield from self._inside(body, indent, is_last=not otherwise)
                    if otherwise:
                        yield f"{indent}else:"
                        yield from self._inside(otherwise, indent)

    def write(self, program: Block) -> str:
        return "\n".join(self._lines(program, ""))


def write(program: Block, is_core: bool) -> str:
    """Writes a user's program. A variable that already has one of our letters keeps it."""
    kept = set(VARIABLES).intersection(names_in(program))
    writer = Writer([letter for letter in VARIABLES if letter not in kept], is_core)
    writer.letters |= {letter: letter for letter in kept}
    return writer.write(program)
