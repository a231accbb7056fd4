"""Answers that come from outside: from a user's function, or from a column of a file."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from lte.errors import UserError
from lte.inference.answering.way import Attempt
from lte.inference.extraction import compile_rule, extract
from lte.inference.trained import Model
from lte.tasks import Reading, Task, program, read_as_written
from lte.tasks.base import ProgramOptions
from lte.tasks.language.operations import OPERATIONS
from lte.tasks.language.source import PLAIN_SIGNS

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


def attempt_at(reply: str, target: str, rule: re.Pattern | None = None) -> Attempt:
    """Marks a reply as it stands, but for the spaces around it and a whole number's `.0`.

    Beside that, it extracts the number that the reply gives, by our rule or by this one.
    """
    text = reply.translate(PLAIN_SIGNS).strip()
    text = re.sub(r"^(?:-(0)|(-?\d+))\.0+$", r"\1\2", text)
    pairs = itertools.zip_longest([*text, "end"][: len(target) + 1], [*target, "end"])
    free = [written == true for written, true in pairs]
    return Attempt(text, [], free, free, extracted=extract(reply, rule))


@dataclasses.dataclass(frozen=True)
class Outsider:
    """Anything that answers Python programs and is not our model, so that it cannot be forced.

    Attributes:
      name: What to call it in the scores.
      function: Gives the answers. Without one, each row has its own `answer`.
      rule: A user's own rule for finding the answer in a reply.
    """

    name: str
    function: AnswerFunction | None = None
    rule: re.Pattern | None = None
    trained_on = None

    @property
    def task(self) -> Task:
        """The program task, with every operation that a user has registered."""
        return program.with_options(ProgramOptions(tuple(filter(OPERATIONS.is_users, OPERATIONS))))

    def read(self, text: str) -> Reading:
        """Works out what a program prints. Bare digits, as in memorization, print themselves."""
        if (digits := text.strip()).isascii() and digits.isdecimal():
            return Reading(digits, digits, [])
        try:
            return self.task.read(text, self.task.limit)._replace(warnings=[])
        except UserError:  # It may be valid, and only have no spelling among the paper's programs.
            return read_as_written(self.task, text)

    def attempt(self, rows: Sequence[Any]) -> list[Attempt]:
        """Gets an answer for each row. A function sees the program's `text`, as it was written."""
        if self.function is None:
            return [attempt_at(row.answer, row.target, self.rule) for row in rows]
        given = self.function([row.text for row in rows])
        if isinstance(given, _NO_LIST) or not isinstance(given, Iterable):
            raise UserError(f"{self.name} must return a list of answers, not {given!r:.60}")
        if len(answers := list(given)) != len(rows):
            raise UserError(f"{self.name} got {len(rows)} programs, and answered {len(answers)}")
        pairs = zip(map(_as_text, answers), rows, strict=True)
        return [attempt_at(reply, row.target, self.rule) for reply, row in pairs]


def with_rule(model: Model | Outsider, rule: str | None) -> Model | Outsider:
    """Has a regular expression, if there is one, find the answers in an outsider's replies."""
    if not rule:
        return model
    if isinstance(model, Model):
        raise UserError("--extract is for another model's replies: give --prediction_column")
    return dataclasses.replace(model, rule=compile_rule(rule))
