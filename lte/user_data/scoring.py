"""Scores a model on a user's examples, without the rows that it was trained on."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from lte.data import sampling
from lte.data.sampling import SPLITS
from lte.errors import UserError, unknown
from lte.inference.attempts import Attempt
from lte.inference.breakdown import Breakdown, cell_summaries, score_rows
from lte.inference.extraction import is_rounded
from lte.inference.outsider import Outsider, with_rule
from lte.inference.trained import Model
from lte.log import log
from lte.tasks import Difficulty, read_as_written
from lte.user_data.listing import Listing
from lte.user_data.reader import Columns, given_rows, read_rows
from lte.user_data.splits import hold_out
from lte.user_data.text_files import open_text
from lte.user_data.truth import CheckedRow, RowChecker


def _only_split(rows: list[CheckedRow], split: str) -> Iterator[CheckedRow]:
    """Takes the rows of one split. If the file marks none so, they are chosen as in training."""
    splits = np.array([SPLITS.index(row.split or "train") for row in rows], int)
    if not any(row.split for row in rows) or SPLITS.index(split) not in splits:
        splits = hold_out(np.array([row.program for row in rows], bytes), splits)
    for row in itertools.compress(rows, splits == SPLITS.index(split)):
        yield row._replace(split=row.split and split)


class _Group(NamedTuple):
    """The rows that have one value in the column of `by`, or those of them in one cell."""

    value: str
    cell: Difficulty | None = None


class _Sorter:
    """Says in which totals each answered row counts, and notes what a reader should know of it."""

    def __init__(
        self, model: Model | Outsider, checker: RowChecker, keeps_trained: bool, has_groups: bool
    ) -> None:
        self._checker, self._keeps_trained, self._has_groups = checker, keeps_trained, has_groups
        self._config = model.config if isinstance(model, Model) else None
        self._answers: dict[int, int] = {}  # The first answer to each program, both as hashes.
        self.has_splits, self.counts = False, {"left_out": 0, "in_training_split": 0}
        if not self._config:
            self.counts["conflicting_repeats"] = checker.counts["rounded_answers"] = 0

    def totals_of(self, row: CheckedRow, attempt: Attempt, is_trained: bool) -> list[Hashable]:
        """Names the totals: `all`, a split, a cell, and the same within a group."""
        is_scored, split = self._keeps_trained or not is_trained, row.split or "train"
        self.has_splits |= bool(row.split)
        self.counts["left_out"] += not is_scored
        if row.declined and is_scored:
            self._checker.name_problem("declined", row.line, f"counted as wrong: {row.declined}")
        parts: list[Any] = [None] if is_scored else []  # The whole, and any cell.
        if not self._config:
            self._check_reply(row, attempt)
            parts += [row.cell] if all(row.cell) else []
        elif is_scored and (not self._config.task.data or self._config.train.init_from):
            hashed = sampling.split_of(np.array([row.program], bytes))[0]
            self.counts["in_training_split"] += SPLITS[hashed] == "train"
        names: list[Hashable] = [part or "all" for part in parts]
        names += [_Group(row.source.group, part) for part in parts if self._has_groups]
        # A trained row is never held out.
        return [*names, split] if not is_trained or split == "train" else names

    def _check_reply(self, row: CheckedRow, attempt: Attempt) -> None:
        program, answer = hash((row.source.group, row.text)), hash(attempt.prediction)
        self.counts["conflicting_repeats"] += self._answers.setdefault(program, answer) != answer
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
            groups.setdefault(key.value, {})[key.cell or "all"] = total
    if groups:
        summary["groups"] = {value: _summary(own) for value, own in groups.items()}
    return summary


def _score(
    model: Model | Outsider,
    rows: Iterable[CheckedRow],
    sorter: _Sorter,
    listing: Listing | None,
) -> dict[str, Any]:
    def totals_of(row: CheckedRow, attempt: Attempt, is_trained: bool) -> list[Hashable]:
        names = sorter.totals_of(row, attempt, is_trained)
        if listing:
            listing.add(row, attempt, is_scored="all" in names)
        return names

    totals = score_rows(model, rows, totals_of)
    if listing:
        listing.add_bad_rows()
    by_split = {name: totals[name].overall.summary() for name in SPLITS if name in totals}
    summary = _summary(totals) if "all" in totals else {}
    return summary | sorter.counts | ({"by_split": by_split} if sorter.has_splits else {})


def evaluate_data(
    model: Model | Outsider,
    data: str | os.PathLike | Iterable[str | Mapping[str, Any]],
    program_column: str | None = None,
    target_column: str | None = None,
    split: str | None = None,
    on_row: Callable[[dict[str, Any]], object] | None = None,
    rows: str | None = None,
    by: str | None = None,
    extract: str | None = None,
) -> dict[str, Any]:
    """Scores a model against what the programs really print.

    Args:
      model: From `load_model`; or a function from a list of programs to a list of answers.
      data: A file; or programs; or mappings with `program`, and optionally `target` and `split`.
      program_column: The name or JMESPath of the programs, if it is not a usual one.
      target_column: The same for the targets.
      split: `train`, `validation`, `test` or `all`. By default, the rows not trained on.
      on_row: Gets each row's prediction, or the reason that it has none.
      rows: The name or JMESPath of the array that has the rows, if a JSON file has several.
      by: A column. The rows of each of its values are also scored apart, as `groups`.
      extract: A regular expression that finds the answer in a function's reply.

    Returns:
      What `lte evaluate --data --json` prints.
    """
    if split not in (None, "all", *SPLITS):
        raise unknown("split", str(split), ["all", *SPLITS])
    if (
        isinstance(model, Model)
        and model.trained_on is None
        and model.config.task.data
        and not split
    ):
        raise UserError(
            f"this model was trained on {model.config.task.data}, which is not here as it was, so "
            "its training rows are unknown: restore that file, or choose rows with --split"
        )
    model = with_rule(model, extract)
    with contextlib.ExitStack() as stack:
        in_column = model.name if isinstance(model, Outsider) and not model.function else None
        columns = Columns.named(
            program_column, target_column, answer=in_column, group=by, rows=rows
        )
        if isinstance(data, str | os.PathLike):
            name = os.fspath(data)
            found = read_rows(stack.enter_context(open_text(name)), name, columns)
        else:
            name, found = "data", given_rows(data, columns)
        alphabet = model.codec.alphabet if isinstance(model, Model) else ""
        read_declined = functools.partial(read_as_written, model.task)
        checker = RowChecker(name, model.read, alphabet, log.warning, read_declined)
        checked = checker.check(
            stack.enter_context(tqdm(found, unit=" rows", delay=3, disable=None))
        )
        if split in SPLITS:
            checked = _only_split(list(checked), split)
        sorter = _Sorter(model, checker, split in ("train", "all"), has_groups=bool(by))
        listing = Listing(model, checker.bad_rows, on_row) if on_row else None
        summary = _score(model, checked, sorter, listing)
    if "examples" not in summary:
        cause = ": the model trained on them all. Add --split=all" if summary["left_out"] else ""
        raise UserError(f"{name} has no row that can be scored{cause}")
    problems = sorted(checker.problems, key=lambda problem: problem["line"])
    notes = {"problems": problems, "skipped_lines": checker.skipped_lines}
    return {"model": model.name} | summary | checker.counts | notes
