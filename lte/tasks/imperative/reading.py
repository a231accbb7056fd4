"""Turns a user's text into what a model of the imperative task reads, and describes programs."""

import contextlib
import dataclasses
import re
from typing import Any

from lte.errors import UserError
from lte.tasks.base import Difficulty, Task
from lte.tasks.language.core import in_core
from lte.tasks.language.counting import has_block, kinds_in, statements_run
from lte.tasks.language.operations import Operation
from lte.tasks.language.python import read_python
from lte.tasks.language.reading import Magnitudes, Reading, Region, declined, run_python
from lte.tasks.language.running import Number, Run
from lte.tasks.language.spell import Surprise, Unlike
from lte.tasks.language.writing import write

ONE_PASS_NESTING = 5  # The most operations in a generated program that takes one pass.


class _Measured(Run):
    """A run that notes its largest value, and the largest that it multiplies or divides by."""

    largest = multiplier = 0

    def apply(self, operator: Any, operands: list[Number]) -> Number:
        value, sizes = super().apply(operator, operands), [abs(int(own)) for own in operands]
        self.largest = max(self.largest, abs(int(value)), *sizes)
        if operator in ("*", "//", "%"):
            self.multiplier = max(self.multiplier, min(sizes) if operator == "*" else sizes[1])
        return value


@dataclasses.dataclass(frozen=True)
class Imperative:
    """The programs of the imperative task: how to read a user's, and how to describe one.

    Attributes:
      is_core: Whether they are written in the core of the language.
      own: The operations that the config names.
      one_pass: The task that reads those that take one pass, if training has such programs.
    """

    is_core: bool
    own: tuple[Operation, ...]
    one_pass: Task | None

    def read(self, text: str, trained: tuple[int, int]) -> Reading:
        """Respells Python, and says how it is unlike the `trained` difficulty's programs."""
        if self.one_pass:
            with contextlib.suppress(UserError):
                return self._read_one_pass(self.one_pass, text, trained)
        printed, tree = run_python(text, self.own).printed, read_python(text, self.own)
        try:
            spelled = write(in_core(tree) if self.is_core else tree, self.is_core)
            run = run_python(spelled, self.own)  # It takes more steps, which may be too many.
        except UserError as error:
            raise declined(f"in this model's spelling, {error}", printed) from None
        (length, nesting), digits = trained, max(map(len, re.findall(r"\d+", spelled)))
        found = {
            Surprise(Unlike.LONG_NUMBER, (digits, length)): digits > max(length, 3),
            Surprise(Unlike.MANY_TURNS, (run.turns, nesting)): run.turns > nesting,
            Surprise(Unlike.NO_BLOCK): not (self.one_pass or has_block(spelled)),
        }
        return Reading(spelled, str(printed), [one for one, applies in found.items() if applies])

    def _read_one_pass(self, task: Task, text: str, trained: tuple[int, int]) -> Reading:
        """A loop that takes no turn is nothing new to this task, whatever its count."""
        reading = task.read(text, Difficulty(trained[0], min(trained[1], ONE_PASS_NESTING)))
        usual = Surprise(Unlike.NEGATIVE_COUNT)
        return reading._replace(warnings=[one for one in reading.warnings if one != usual])

    def _task_of(self, text: str) -> Task | None:
        """Returns the task of one pass, if a program is in its spelling and so has no block."""
        return None if has_block(text) else self.one_pass

    def statements(self, text: str) -> int | None:
        """Counts the statements that a program runs."""
        return statements_run(text, self.own)

    def operations(self, text: str) -> list[str]:
        """Names the kinds of statement and operation in a program."""
        task = self._task_of(text)
        return task.operations(text) if task else [*kinds_in(text, self.own)]

    def counts(self, text: str) -> dict[str, int]:
        """Counts a program's lines, and each kind of statement and operation in it."""
        if task := self._task_of(text):
            return task.counts(text)
        kinds = {f"`{kind}` operation": count for kind, count in kinds_in(text, self.own).items()}
        return {"line": text.count("\n") + 1} | kinds

    def region(self, text: str) -> Region | str:
        """Names the programs that are about as hard as this one."""
        if (task := self._task_of(text)) and task.region:
            return task.region(text)
        kinds = kinds_in(text, self.own)
        loops = "nested loops" if kinds["nested loops"] else "a loop"
        has = {loops: kinds["for"] + kinds["while"], "a branch": kinds["if"]}
        kind = " and ".join(name for name, count in has.items() if count)
        digits = max(map(len, re.findall(r"\d+", text)), default=0)
        return Region(kind, f"{digits}-digit numbers") if kind else "other programs"

    def magnitudes(self, text: str) -> Magnitudes | None:
        """Measures the values on the way to a program's answer, if they can be worked out."""
        if task := self._task_of(text):
            return task.magnitudes(text)
        try:
            run = _Measured(read_python(text, self.own))
        except UserError:
            return None
        literals = map(len, re.findall(r"\d+", text))
        return Magnitudes(max(len(str(run.largest)), *literals), len(str(run.multiplier)))
