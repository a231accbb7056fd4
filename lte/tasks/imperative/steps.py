"""The lines that a program of the core really runs, to set beside those that a model ran."""

from typing import Any, NamedTuple

from lte.tasks.language.python import read_python
from lte.tasks.language.running import Run
from lte.tasks.language.statements import Block, Expression, If, Statement, While


class Step(NamedTuple):
    """A line that was reached."""

    line: int  # Counted from zero.
    value: (
        int | bool | None
    )  # What it set or printed, or its test's outcome. A block's end has none.


def _last_line(statement: Statement) -> int:
    """In the core, a block ends on the line after its last statement."""
    if not isinstance(statement, If | While):
        return statement.line
    block = statement.otherwise if isinstance(statement, If) else ()
    block = block or statement.body
    return 1 + (_last_line(block[-1]) if block else statement.line)


class _Followed(Run):
    def __init__(self, program: Block) -> None:
        self.path = list[Step]()
        super().__init__(program)

    def reach(self, line: int) -> None:
        super().reach(line)
        self.path.append(Step(line - 1, None))

    def value(self, expression: Expression) -> Any:
        """A line's whole expression is worked out after its parts, so that is the one kept."""
        self.path[-1] = Step(self.path[-1].line, value := super().value(expression))
        return value

    def execute(self, block: Block) -> None:
        super().execute(block)
        if block:
            self.path.append(Step(_last_line(block[-1]), None))
        elif self.path[-1].value:  # An empty block was entered, and not a missing `else`.
            self.path.append(Step(self.path[-1].line + 1, None))


def true_steps(text: str) -> list[Step]:
    """Lists every line that is reached, in order, with each `pass` or `else` that ends a block."""
    return _Followed(read_python(text)).path[:-1]  # The whole program has no such end.
