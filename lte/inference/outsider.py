"""Answers that come from outside: from a user's function, or from a column of a file."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from lte.errors import UserError
from lte.inference.attempts import Attempt
from lte.tasks import Reading, Task, program
from lte.tasks.base import ProgramOptions
from lte.tasks.language.operations import OPERATIONS
from lte.tasks.language.parse import PLAIN_SIGNS

AnswerFunction = Callable[[list[str]], Iterable[Any]]  # From programs to their answers.
_NO_LIST = str, bytes, bytearray, Mapping, set, frozenset  # One answer, or several in no order.


def _as_text(answer: Any) -> str:
    """Converts what a function gave for one program."""
    if hasattr(answer, "tolist"):  # An entry of NumPy's, JAX's or PyTorch's arrays.
        answer = answer.tolist()
    if isinstance(answer, list | tuple) and len(answer) == 1:
        return _as_text(answer[0])
    if isinstance(answer, bytes | bytearray):
        return answer.decode(errors="replace")
    return "" if answer is None else str(answer)


def attempt_at(reply: str, target: str) -> Attempt:
    """Marks a reply as it stands, but for the spaces around it and a whole number's `.0`."""
    text = reply.translate(PLAIN_SIGNS).strip()
    text = re.sub(r"^(?:-(0)|(-?\d+))\.0+$", r"\1\2", text)
    pairs = itertools.zip_longest([*text, "end"][: len(target) + 1], [*target, "end"])
    free = [written == true for written, true in pairs]
    return Attempt(text, [], free, free)


@dataclasses.dataclass(frozen=True)
class Outsider:
    """Anything that answers Python programs and is not our model, so that it cannot be forced.

    Attributes:
      name: What to call it in the scores.
      function: Gives the answers. Without one, each row has its own `answer`.
    """

    name: str
    function: AnswerFunction | None = None
    trained_on = None

    @property
    def task(self) -> Task:
        """The program task, with every operation that a user has registered."""
        return program.with_options(ProgramOptions(tuple(filter(OPERATIONS.is_users, OPERATIONS))))

    def read(self, text: str) -> Reading:
        """Works out what a program prints. Bare digits, as in memorization, print themselves."""
        if (digits := text.strip()).isascii() and digits.isdecimal():
            return Reading(digits, digits, [])
        return self.task.read(text, self.task.limit)._replace(warnings=[])

    def attempt(self, rows: Sequence[Any]) -> list[Attempt]:
        """Gets an answer for each row. A function sees the program's `text`, as it was written."""
        if self.function is None:
            return [attempt_at(row.answer, row.target) for row in rows]
        given = self.function([row.text for row in rows])
        if isinstance(given, _NO_LIST) or not isinstance(given, Iterable):
            raise UserError(f"{self.name} must return a list of answers, not {given!r:.60}")
        if len(answers := list(given)) != len(rows):
            raise UserError(f"{self.name} got {len(rows)} programs, and answered {len(answers)}")
        return [
            attempt_at(_as_text(own), row.target) for own, row in zip(answers, rows, strict=True)
        ]
