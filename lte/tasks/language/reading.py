"""Turns a user's text into what a model reads, and says what kind of program it is."""

import collections
import dataclasses
import functools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from lte.errors import UserError
from lte.tasks.language.counting import has_block, kinds_in, statements_run
from lte.tasks.language.graph import Apply, Loop, Program
from lte.tasks.language.operations import OPERATIONS, THE_PAPERS, Operation
from lte.tasks.language.parse import parse
from lte.tasks.language.python import read_python
from lte.tasks.language.running import Run
from lte.tasks.language.source import MAX_CHARS
from lte.tasks.language.spell import Spelling, Surprise

_ADD = THE_PAPERS["add"].label
_ORDER = [operation.label for operation in OPERATIONS.built_in.values()]


class Reading(NamedTuple):
    """A user's text, made ready for a model."""

    program: str  # In the generator's spelling.
    target: str | None  # The true answer, or None if it cannot be worked out.
    warnings: Sequence[str | Surprise]  # How it is unlike the training examples.


class Region(NamedTuple):
    """Programs that are about equally hard."""

    kind: str  # Such as `3 operations`.
    numbers: str  # Such as `4-digit numbers`. To some models, that makes no difference.

    def __str__(self) -> str:
        return f"{self.kind} on {self.numbers}"


class Magnitudes(NamedTuple):
    """The digits of the largest values that a program computes. A loop counts as a product."""

    value: int
    multiplier: int  # The shorter factor of a product, or a divisor.


@functools.lru_cache(maxsize=4096)  # A row may be run as it is read, declined and scored.
def _outcome(text: str, own: tuple[Operation, ...]) -> Run | str:
    try:
        return Run(read_python(text, own))
    except UserError as error:
        return str(error)


def run_python(text: str, own: Sequence[Operation] = ()) -> Run:
    """Follows any program of the language, step by step. A `UserError` says why if it cannot."""
    if isinstance(outcome := _outcome(text, tuple(own)), str):
        raise UserError(outcome)
    return outcome


def true_value(text: str, own: Sequence[Operation] = ()) -> int:
    """Works out what a program prints. One that takes one pass has no limit on its steps."""
    try:
        return parse(text, own=own).printed.value
    except UserError:
        return run_python(text, own).printed


def declined(reason: str, printed: int) -> UserError:
    """Makes the error for a valid program that a model cannot take."""
    return UserError(f"the program prints {printed}, but this model cannot take it: {reason}")


def parse_or_decline(text: str, literal: bool = False, own: Sequence[Operation] = ()) -> Program:
    """Parses a program of one pass. The error for any other tells whose fault that is."""
    try:
        return parse(text, literal, own)
    except UserError as error:
        raise declined(str(error), true_value(text, own)) from None


def read_verbatim(text: str, trained: tuple[int, int]) -> Reading:
    """Passes a text on as it stands, with no true answer."""
    if not 0 < len(text.strip()) <= MAX_CHARS:
        raise UserError(f"a program must have 1 to {MAX_CHARS:,} characters")
    return Reading(text.strip().replace("\r\n", "\n"), None, [])


@dataclasses.dataclass(frozen=True)
class Language:
    """The programs of one task: how to read a user's, and how to describe one.

    Attributes:
      own: Its operations beyond the paper's. A user's goes before ours of the same syntax.
      free: Whether its programs are free ones, and not the paper's chains.
      max_multiplier: As in the config.
      keeps_names: Whether a variable keeps its name when it is set again.
    """

    own: tuple[Operation, ...] = ()
    free: bool = False
    max_multiplier: int = 0
    keeps_names: bool = False

    def read(self, text: str, trained: tuple[int, int]) -> Reading:
        """Respells Python, and says how it is unlike the `trained` difficulty's programs."""
        if self._unparsed(text):
            return read_verbatim(text, trained)
        program = parse_or_decline(text, self.free, self.own)
        try:
            spelling = Spelling(program, self.free, self.keeps_names)
        except UserError as error:
            raise declined(str(error), program.printed.value) from None
        warnings = spelling.surprises(*trained, self.max_multiplier)
        return Reading(spelling.as_program(), str(program.printed.value), warnings)

    def _unparsed(self, text: str) -> list[str]:
        """Labels the operations that the parser has no rule for, if their text is in this one."""
        forms = (form for operation in self.own for form in operation.forms if not form.pattern)
        return [form.label for form in forms if all(piece in text for piece, _ in form.parts)]

    def _parsed(self, text: str) -> Program | None:
        """Parses a program that is in the generator's spelling, if the parser has rules for it."""
        try:
            return None if self._unparsed(text) else parse(text, True, self.own)
        except UserError:
            return None

    def magnitudes(self, text: str) -> Magnitudes | None:
        """Measures the values on the way to a program's answer, if they can be worked out."""
        if (program := self._parsed(text)) is None:
            return None
        values, multipliers = [node.value for node in (*program.variables, *program.nodes())], []
        for node in program.operations():
            if isinstance(node, Loop) or node.operation.symbol == "*":
                one, other = (abs(factor.value) for factor in node.operands[-2:])
                values.append(one * other)
                multipliers.append(min(one, other))
            elif node.operation.symbol in ("//", "%"):
                multipliers.append(abs(node.operands[1].value))
        return Magnitudes(len(str(max(map(abs, values)))), len(str(max(multipliers, default=0))))

    @functools.lru_cache(maxsize=4096)  # noqa: B019  A row is counted as it is read, and scored.
    def _labels(self, text: str) -> collections.Counter[str] | None:
        """Counts each kind of operation in a program that is in the generator's spelling."""
        if unparsed := self._unparsed(text):
            return collections.Counter(unparsed)
        if (program := self._parsed(text)) is None:
            return None
        counts = collections.Counter(
            node.operation.label if isinstance(node, Apply) else "loop"
            for node in program.operations()
        )
        counts["assign"] = text.count(";")
        return +counts

    def counts(self, text: str) -> dict[str, int]:
        """Counts a program's lines, and each kind of operation in it."""
        labels = self._labels(text) or collections.Counter()
        return {"line": text.count("\n") + 1} | {f"`{k}` operation": n for k, n in labels.items()}

    def statements(self, text: str) -> int | None:
        """Counts the statements that a program runs, if it has a block."""
        return statements_run(text, self.own) if has_block(text) else None

    def operations(self, text: str) -> list[str]:
        """Names the kinds of operation in a program. The paper's assignment includes its sum."""
        if has_block(text) and not self._unparsed(text):
            return [*kinds_in(text, self.own)]
        if "print(" not in text or (counts := self._labels(text)) is None:
            return []
        counts = counts - collections.Counter({_ADD: 0 if self.free else counts["assign"]})
        return sorted(counts, key=[*_ORDER, *counts].index) or ["identity"]

    def region(self, text: str) -> Region | str:
        """Names the programs that are about as hard as this one."""
        sizes = [len(number) for number in re.findall(r"\d+", re.sub(r"range\(\d+\)", "", text))]
        if not (sizes and self.operations(text)) or (counts := self._labels(text)) is None:
            return "other programs"
        count = counts.total() - counts["assign"]
        kind = f"{count} operations" if count > 1 else self.operations(text)[-1]
        is_uneven = max(sizes) - min(sizes) > 1 and "*" not in text
        return Region(kind, f"{max(sizes)}-digit numbers{' and much shorter ones' * is_uneven}")


PYTHON = Language()  # The paper's.


def read_foreign(text: str, task: str) -> Reading:
    """Reads Python for a model that was trained on something else."""
    warning = f"it is from another task; the model was trained on {task} only"
    return PYTHON.read(text, (1, 1))._replace(warnings=[warning])


def place_values(target: str) -> list[tuple[float, str]]:
    """For each character of a number: where it sorts, and the name of its place."""
    powers = range(len(target) - 1, -1, -1)
    return [
        (-math.inf, "sign") if char == "-" else (-power, f"10^{power}")
        for char, power in zip(target, powers, strict=True)
    ]
