"""Totals the answers to a file's rows: over all, and for each split, difficulty and group."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from lte.data.sampling import SPLITS, split_of
from lte.inference.answering.way import Attempt
from lte.inference.breakdown import Breakdown, cell_summaries, score_rows
from lte.inference.extraction import is_rounded
from lte.inference.outsider import Outsider
from lte.inference.trained import Model
from lte.tasks import Difficulty
from lte.user_data.listing import Listing
from lte.user_data.truth import CheckedRow, RowChecker


class _Group(NamedTuple):
    """The rows that have one value in the column of `by`: all of them, or those in one cell."""

    value: str
    part: str | Difficulty


class Totals:
    """Scores one file's rows, and counts what a reader of the scores should know.

    Args:
      model: Where the answers come from.
      checker: Is told of each row that is declined, or whose answer is rounded.
      listing: If there is one, it is told of every row.
      keeps_trained: Whether the rows that the model trained on are scored too.
      has_groups: Whether each row's `group` is also scored apart.
    """

    def __init__(
        self,
        model: Model | Outsider,
        checker: RowChecker,
        listing: Listing | None,
        keeps_trained: bool,
        has_groups: bool,
    ) -> None:
        self._model, self._checker, self._listing = model, checker, listing
        self._keeps_trained, self._has_groups = keeps_trained, has_groups
        self._answers: dict[int, int] = {}  # The first answer to each program, both as hashes.
        self._has_splits = False
        self._counts = {"left_out": 0, "in_training_split": 0, "unlike_training": 0}
        if isinstance(model, Outsider):
            self._counts["conflicting_repeats"] = checker.counts["rounded_answers"] = 0

    def score(self, rows: Iterable[CheckedRow]) -> dict[str, Any]:
        """Has the rows answered, and returns the summary. It has no scores if no row counts."""
        totals = score_rows(self._model, rows, self._sort)
        if self._listing:
            self._listing.add_bad_rows()
        summary = (_summary(totals) if "all" in totals else {}) | self._counts
        if self._has_splits:
            splits = (name for name in SPLITS if name in totals)
            summary["by_split"] = {name: totals[name].overall.summary() for name in splits}
        return summary

    def _sort(self, row: CheckedRow, attempt: Attempt, is_trained: bool) -> list[Hashable]:
        """Names the totals that a row counts in: `all`, a cell, those of its group, and a split."""
        is_scored, split = self._keeps_trained or not is_trained, row.split or "train"
        self._has_splits |= bool(row.split)
        self._counts["left_out"] += not is_scored
        parts: list[str | Difficulty] = []
        if is_scored:
            self._note_scored(row, attempt)
            has_cell = isinstance(self._model, Outsider) and all(row.cell)
            parts = ["all", row.cell] if has_cell else ["all"]
        if self._listing:
            self._listing.add(row, attempt, is_scored)
        groups = [_Group(row.source.group, part) for part in parts] if self._has_groups else []
        splits = [split] if split == "train" or not is_trained else []  # Or it is not held out.
        return [*parts, *groups, *splits]

    def _note_scored(self, row: CheckedRow, attempt: Attempt) -> None:
        """Counts the reasons for which a scored row may mislead."""
        self._counts["unlike_training"] += bool(row.warnings)
        if row.declined:
            self._checker.name_problem("declined", row.line, f"counted as wrong: {row.declined}")
        if isinstance(self._model, Outsider):
            self._note_reply(row, attempt)
        elif not self._model.config.task.data or self._model.config.train.init_from:
            hashed = split_of(np.array([row.program], bytes))[0]  # It met generated programs.
            self._counts["in_training_split"] += SPLITS[hashed] == "train"

    def _note_reply(self, row: CheckedRow, attempt: Attempt) -> None:
        program, answer = hash((row.source.group, row.text)), hash(attempt.prediction)
        self._counts["conflicting_repeats"] += self._answers.setdefault(program, answer) != answer
        if is_rounded(attempt.extracted or "", row.target):
            message = (
                f"the answer {attempt.extracted} is rounded from {row.target}, and so is wrong"
            )
            self._checker.name_problem("rounded_answers", row.line, f"{message}: save it as text")


def _summary(totals: dict[Any, Breakdown]) -> dict[str, Any]:
    """Sums up all the rows, with any cells and groups."""
    summary = totals["all"].summary()
    if cells := cell_summaries(totals):
        summary["cells"] = cells
    groups: dict[str, dict[Any, Breakdown]] = {}
    for key, total in totals.items():
        if isinstance(key, _Group):
            groups.setdefault(key.value, {})[key.part] = total
    if groups:
        summary["groups"] = {value: _summary(own) for value, own in groups.items()}
    return summary
