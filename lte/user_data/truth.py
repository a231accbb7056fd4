"""Works out what each row of a file really prints, and names the rows that are bad or mistaken."""

import collections
import contextlib
import decimal
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from lte.errors import UserError
from lte.log import log
from lte.tasks import Difficulty, Reading
from lte.tasks.language.source import PLAIN_SIGNS
from lte.user_data.rows import Row
from lte.user_data.splits import split_name

_LISTED = 1000  # Problems of each kind that are kept, and wrong targets that are judged together.


class CheckedRow(NamedTuple):
    """A row that can be used."""

    line: int
    program: str  # As a model reads it.
    target: str  # What it really prints.
    split: str | None  # If the row names one.
    source: Row
    warnings: list[str]  # How it is unlike the model's training examples.
    declined: str  # Why the model cannot take it, if it cannot.

    @property
    def text(self) -> str:
        return self.source.program

    @property
    def answer(self) -> str:
        return self.source.answer

    @property
    def cell(self) -> Difficulty:
        """Its difficulty, or zeros if its sizes are odd. Then it is scored, but in no cell."""
        try:
            return self.difficulty()
        except UserError:
            return Difficulty(0, 0)

    def difficulty(self) -> Difficulty:
        """Reads the row's `length` and `nesting`. Each is zero if the file does not say."""
        sizes = [(self.source.more.get(n) or "0").removesuffix(".0") for n in Difficulty._fields]
        if not all(size.isdecimal() for size in sizes):
            raise UserError(f"line {self.line}: its length and nesting must be whole numbers")
        return Difficulty(*map(int, sizes))


def agrees(stated: str, value: str) -> bool:
    """Tells whether a stated target is the value, in any way that spreadsheets write numbers."""
    text = stated.translate(PLAIN_SIGNS).strip("='\" ")
    text = re.sub(r"^\((.*)\)$|^(.+)-$", lambda found: f"-{found[1] or found[2]}", text)
    grouped = re.fullmatch(r"([-+]?\d{1,3}(?:[,.\s'’_]\d{2,3})*[,.\s'’_]\d{3})(?:[.,]0*)?", text)
    try:
        number = re.sub(r"[^-\d]", "", grouped[1]) if grouped else text.replace(",", ".")
        return decimal.Decimal(number) == decimal.Decimal(value)
    except decimal.InvalidOperation:
        return stated == value


def _reverse_digits(text: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0][::-1], text)


class RowChecker:
    """Checks one file's rows, and keeps count of what it finds.

    Args:
      name: The file's name, for messages.
      read: Turns a row's program into a model's spelling, with its true value.
      alphabet: The characters that the model has tokens for, or none if it takes any.
      report: Gets a message about each problem.
      read_declined: Reads a valid program that `read` refuses. With it, a row that the model cannot
        take is kept, as declined. Without it, that is a bad row.
    """

    def __init__(
        self,
        name: str,
        read: Callable[[str], Reading],
        alphabet: str,
        report: Callable[[str], Any],
        read_declined: Callable[[str], Reading] | None = None,
    ) -> None:
        self._name, self._read, self._alphabet, self._report = name, read, set(alphabet), report
        self._read_declined = read_declined
        kinds = "bad_rows", "target_mismatches", "stated_targets"
        self.counts, self.problems = dict.fromkeys(kinds, 0), list[dict[str, Any]]()
        self.skipped_lines: list[int] = []
        self.bad_rows = collections.deque[Row]()  # Each with its `problem`.
        self._wrong: list[tuple[CheckedRow, str]] = []  # Held back, since they may share a cause.
        self._is_reversed = False

    def check(self, rows: Iterable[Row]) -> Iterator[CheckedRow]:
        """Yields the rows that can be used."""
        for row in rows:
            if row.skipped:
                self._skip(row)
                continue
            try:
                checked = self._check(row)
            except UserError as error:
                self.bad_rows.append(Row(row.line, row.program, problem=str(error)))
                self.name_problem("bad_rows", row.line, str(error))
                continue
            if len(self._wrong) == _LISTED:
                self._report_wrong_targets()
            yield checked
        self._report_wrong_targets()

    def _skip(self, row: Row) -> None:
        self.skipped_lines.append(row.line)
        note = "%s, line %d: skipped as a title, a comment or a header: %r"
        log.warning(note, self._name, row.line, row.skipped[:80])

    def _note(self, kind: str, line: int, message: str) -> None:
        self.counts[kind] = self.counts.get(kind, 0) + 1
        if self.counts[kind] <= _LISTED:
            self.problems.append({"line": line, "kind": kind, "message": message})

    def name_problem(self, kind: str, line: int, message: str) -> None:
        """Counts a problem with a row, and reports it."""
        self._note(kind, line, message)
        self._report(f"{self._name}, line {line}: {message}")

    def _reading(self, text: str) -> tuple[Reading, str]:
        """Reads a program, and says why the model declines it, if it does."""
        try:
            return self._read(text), ""
        except UserError as error:
            if not self._read_declined:
                raise
            return self._read_declined(text), str(error)

    def _check(self, row: Row) -> CheckedRow:
        if row.problem:
            raise UserError(row.problem)
        try:
            (program, value, warnings), declined = self._reading(row.program)
        except UserError as error:
            raise UserError(f"in its program {row.program[:60]!r}, {error}") from None
        if (target := value or row.target) is None:
            raise UserError("it has no target, and this task's programs cannot be worked out")
        if row.doubt and not agrees(row.target or "", target):
            raise UserError(row.doubt)
        if foreign := self._alphabet and sorted(set(program + target) - self._alphabet):
            declined = declined or f"the model has no token for {' '.join(map(repr, foreign))}"
        if declined and not self._read_declined:
            raise UserError(declined)
        program = program.encode("ascii", "backslashreplace").decode()  # It is hashed as bytes.
        split = split_name(row.more["split"]) if row.more.get("split") else None
        checked = CheckedRow(row.line, program, target, split, row, [*map(str, warnings)], declined)
        self.counts["stated_targets"] += row.target is not None
        if row.target is not None and not agrees(row.target, target):
            message = f"the stated target is {row.target[:120]!r}, but the program prints {target}"
            self._note("target_mismatches", row.line, message)
            self._wrong.append((checked, message))
        return checked

    def _report_wrong_targets(self) -> None:
        """Names each one, unless most have their digits reversed. Reversed programs are refused."""
        wrong, self._wrong = self._wrong, []
        targets_only = programs_too = 0
        for row, _ in wrong:
            stated = _reverse_digits(row.source.target or "")
            targets_only += agrees(stated, row.target)
            with contextlib.suppress(UserError):
                value = self._read(_reverse_digits(row.source.program)).target
                programs_too += agrees(stated, value or "")
        most = max(len(wrong) / 2, 1)
        if programs_too > max(targets_only, most):
            raise UserError("the file's operands and targets have reversed digits: turn them round")
        if targets_only <= most:
            for row, message in wrong:
                self._report(f"{self._name}, line {row.line}: {message}")
        elif not self._is_reversed:
            self._is_reversed = True
            self._report(f"{self._name}: the stated targets have their digits reversed")
