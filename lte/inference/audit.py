"""Scores a model on a user's examples, and names the rows that are bad or mistaken."""

import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any

from tqdm import tqdm

from lte.data.datafile import Columns, Row, mismatch, read_rows, reversed_digits, true_example
from lte.data.text_files import open_text
from lte.errors import UserError
from lte.inference.breakdown import Breakdown
from lte.inference.trained import Model
from lte.log import log

_CHUNK_ROWS = 2048
_LISTED = 1000  # Problems of each kind in the summary.


class _Audit:
    """Finds each row's true answer, and notes the rows that are bad, mistaken or unusual."""

    def __init__(self, model: Model, name: str) -> None:
        self.model, self.name = model, name
        self.counts = {"bad_rows": 0, "target_mismatches": 0, "unlike_training": 0}
        self.counts["stated_targets"] = 0
        self.problems: list[dict[str, Any]] = []
        self.wrong: list[tuple[Row, str]] = []  # Not yet logged, since they may share a cause.
        self.is_reversed = False

    def note(self, kind: str, line: int, message: str) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= _LISTED:
            self.problems.append({"line": line, "kind": kind, "message": message})

    def log_wrong_targets(self) -> None:
        """Names each wrong target since the last call, or says once that they are reversed."""
        if not reversed_digits(self.wrong, self.model.read):
            for row, target in self.wrong:
                log.warning("%s, line %d: %s", self.name, row.line, mismatch(row, target))
        elif not self.is_reversed:
            self.is_reversed = True
            log.warning("%s: the stated targets have their digits reversed.", self.name)
        self.wrong.clear()

    def _read(self, row: Row) -> tuple[str, str]:
        program, target, warnings = true_example(row, self.model.read, self.model.codec.alphabet)
        if message := mismatch(row, target):
            self.note("target_mismatches", row.line, message)
            self.wrong.append((row, target))
        self.counts["stated_targets"] += row.target is not None
        self.counts["unlike_training"] += bool(warnings)
        return program, target

    def example(self, row: Row) -> tuple[str, str] | None:
        try:
            return self._read(row)
        except UserError as error:
            self.note("bad_rows", row.line, f"not scored: {error}")
            log.warning("%s, line %d: not scored: %s", self.name, row.line, error)
            return None


def _evaluate_rows(model: Model, rows: Iterable[Row], name: str) -> dict[str, Any]:
    audit, breakdown, scored = _Audit(model, name), Breakdown(model), 0
    with tqdm(rows, unit=" rows", delay=3, disable=None) as progress:
        examples = filter(None, map(audit.example, progress))
        while chunk := list(itertools.islice(examples, _CHUNK_ROWS)):
            audit.log_wrong_targets()
            breakdown.add(*zip(*chunk, strict=True))
            scored += len(chunk)
    if not scored:
        raise UserError(f"{name} has no row that can be scored")
    return breakdown.summary() | audit.counts | {"problems": audit.problems}


def evaluate_data(
    model: Model,
    data: str | os.PathLike | Iterable[str | Mapping[str, Any]],
    program_column: str | None = None,
    target_column: str | None = None,
) -> dict[str, Any]:
    """Scores a model against what the programs really print.

    Args:
      model: From `load_model`.
      data: A file; or programs; or mappings with `program` and `target`.
      program_column: The name of a file's column of programs, if it is not a usual one.
      target_column: The same for the targets.
    """
    if isinstance(data, str | os.PathLike):
        with open_text(name := os.fspath(data)) as file:
            return _evaluate_rows(
                model, read_rows(file, name, Columns.named(program_column, target_column)), name
            )
    records = ({"program": item} if isinstance(item, str) else item for item in data)
    rows = (
        Row(
            line, record["program"], None if record.get("target") is None else str(record["target"])
        )
        for line, record in enumerate(records, 1)
    )
    return _evaluate_rows(model, rows, "data")
