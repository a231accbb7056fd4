"""Scores a model on a user's examples, or over a grid of difficulties."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tqdm import tqdm

from lte.data.sampling import held_out
from lte.errors import UserError
from lte.evaluation.breakdown import Breakdown, evaluate_examples
from lte.evaluation.model import Model
from lte.language.reading import read
from lte.log import log
from lte.probing.datafile import Row, agrees, read_rows
from lte.probing.predict import unreadable
from lte.probing.text_files import open_text
from lte.tasks import Difficulty, get_task

_CHUNK_ROWS = 2048
_LISTED = 1000  # Problems of each kind in the summary. All of them are logged.
_GRID_LENGTHS = 10


class _Audit:
    """Finds each row's true answer, and notes the rows that are bad, mistaken or unusual."""

    def __init__(self, model: Model, name: str) -> None:
        self.model, self.name = model, name
        self.counts = {"bad_rows": 0, "target_mismatches": 0, "unlike_training": 0}
        self.counts["stated_targets"] = 0
        self.problems: list[dict[str, Any]] = []

    def note(self, kind: str, line: int, message: str) -> None:
        self.counts[kind] += 1
        log.warning("%s, line %d: %s", self.name, line, message)
        if self.counts[kind] <= _LISTED:
            self.problems.append({"line": line, "kind": kind, "message": message})

    def _read(self, row: Row) -> tuple[str, str]:
        if row.problem:
            raise UserError(row.problem)
        try:
            program, value, warnings = read(row.program, self.model.config.task)
        except UserError as error:
            raise UserError(f"in its program, {error}") from None
        if (target := value or row.target) is None:
            raise UserError("it has no target, and this task's programs cannot be worked out")
        if problem := unreadable(self.model, program + target.lstrip("-")):
            raise UserError(problem)
        if target.startswith("-") and (problem := unreadable(self.model, "-")):
            raise UserError(problem)
        if row.target is not None and not agrees(row.target, target):
            message = f"the stated target is {row.target[:120]!r}, but the program prints {target}"
            self.note("target_mismatches", row.line, message)
        self.counts["stated_targets"] += row.target is not None
        self.counts["unlike_training"] += bool(warnings)
        return program, target

    def example(self, row: Row) -> tuple[str, str] | None:
        try:
            return self._read(row)
        except UserError as error:
            self.note("bad_rows", row.line, f"not scored: {error}")
            return None


def _evaluate_rows(model: Model, rows: Iterable[Row], name: str) -> dict[str, Any]:
    audit, breakdown, scored = _Audit(model, name), Breakdown(model), 0
    with tqdm(rows, unit=" rows", delay=3, mininterval=2) as progress:
        examples = filter(None, map(audit.example, progress))
        while chunk := list(itertools.islice(examples, _CHUNK_ROWS)):
            breakdown.add(*zip(*chunk, strict=True))
            scored += len(chunk)
    if not scored:
        raise UserError(f"{name} has no row that can be scored")
    return breakdown.summary() | audit.counts | {"problems": audit.problems}


def evaluate_data(
    model: Model, data: str | os.PathLike | Iterable[str | Mapping[str, Any]]
) -> dict[str, Any]:
    """Scores a model against what the programs really print.

    Args:
      model: From `load_model`.
      data: A JSON Lines, CSV or TSV file; or programs; or mappings with `program` and `target`.
    """
    if isinstance(data, str | os.PathLike):
        with open_text(name := os.fspath(data)) as file:
            return _evaluate_rows(model, read_rows(file, name), name)
    records = ({"program": item} if isinstance(item, str) else item for item in data)
    rows = (
        Row(
            line, record["program"], None if record.get("target") is None else str(record["target"])
        )
        for line, record in enumerate(records, 1)
    )
    return _evaluate_rows(model, rows, "data")


def _default_axes(trained: Difficulty, limit: Difficulty) -> tuple[list[int], list[int]]:
    """Up to the training range, and two steps beyond it."""
    stride = -(-trained.length // _GRID_LENGTHS)
    lengths = sorted(range(trained.length + 2 * stride, 0, -stride))
    nestings = range(1, min(trained.nesting + 2, limit.nesting) + 1)
    return [length for length in lengths if length <= limit.length], list(nestings)


def evaluate_grid(
    model: Model,
    lengths: Sequence[int] | None = None,
    nestings: Sequence[int] | None = None,
    count: int = 500,
) -> dict[str, Any]:
    """Scores a model on `count` test examples for each length and nesting.

    The result has the `cells`, and beside them the full summary at the training target.
    """
    task, trained = get_task(model.config.task.name), model.config.task.target
    usual = _default_axes(trained, task.limit)
    axes = sorted(set(lengths or usual[0])), sorted(set(nestings or usual[1]))
    for name, values, limit in zip(Difficulty._fields, axes, task.limit, strict=True):
        if values[0] < 1 or values[-1] > limit:
            raise UserError(f"a {name} must be between 1 and {limit} for {task.name}")
    if not 1 <= count <= 1_000_000:
        raise UserError(f"count must be between 1 and 1,000,000, not {count}")
    grid = [Difficulty(*cell) for cell in itertools.product(*axes)]
    summaries = {
        cell: evaluate_examples(model, held_out(task.name, cell, "test", count).rows())
        for cell in tqdm(dict.fromkeys([*grid, trained]), unit=" cells", delay=3, mininterval=2)
    }
    cells = [cell._asdict() | summaries[cell] for cell in grid]
    return summaries[trained] | {"trained": trained._asdict(), "cells": cells}
