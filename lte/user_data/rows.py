"""A row is one example of a user's file, and the columns say where to look for its parts."""

from collections.abc import Mapping
from typing import NamedTuple

PROGRAM_FLAG = "--program_column or task.program_column"
_REPLIES = "output", "result", "response"  # Beside a model's answers, these may be replies too.


class Columns(NamedTuple):
    """Where a file's parts are. Each column has the names that it may have, the likeliest first."""

    program: tuple[str, ...] = ("program", "programs", "code", "expression", "query")
    target: tuple[str, ...] = (
        "target", "targets", "answer", "output", "expected", "result", "label", "value", "response",
    )  # fmt: skip
    answer: tuple[str, ...] = ()  # That someone's model gave.
    group: tuple[str, ...] = ()  # Rows that differ in this one are scored apart.
    rows: tuple[str, ...] = ()  # The array that has the rows, in JSON.

    @classmethod
    def named(cls, program: str | None, target: str | None, **others: str | None) -> "Columns":
        """Takes the names or paths that a user gave, and the usual names for a column with none."""
        given = {"program": program, "target": target} | others
        columns = cls(**{key: (name.strip(),) for key, name in given.items() if name})
        if columns.answer and not target:
            taken = columns.answer[0].lower(), *_REPLIES
            return columns._replace(target=tuple(key for key in columns.target if key not in taken))
        return columns


class Row(NamedTuple):
    """One example, as the file has it."""

    line: int  # Where it starts; in a JSON array, its place.
    program: str = ""  # Or the whole line, if that cannot be read.
    target: str | None = None
    problem: str | None = None  # Why it cannot be used.
    more: Mapping[str, str] = {}  # Its `split`, `length` and `nesting`, if it has them.
    skipped: str = ""  # The text of a line that is no example: a title, a comment or a header.
    doubt: str = ""  # Why it cannot be used, unless its target turns out to be right.
    answer: str = ""
    group: str = ""
