"""Scores a model on a user's examples, without the rows that it was trained on."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from tqdm import tqdm

from lte.data import sampling
from lte.data.sampling import SPLITS
from lte.errors import UserError, unknown
from lte.inference.attempts import Attempt
from lte.inference.breakdown import cell_summaries, score_rows
from lte.inference.outsider import Outsider
from lte.inference.trained import Model
from lte.log import log
from lte.tasks import Difficulty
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


def _score(
    model: Model | Outsider, rows: Iterable[CheckedRow], keep_trained: bool, on_row: Callable | None
) -> dict[str, Any]:
    counts, splits = {"left_out": 0, "in_training_split": 0}, set[str | None]()
    config = model.config if isinstance(model, Model) else None
    may_be_generated = config and (not config.task.data or config.train.init_from)

    def groups_of(row: CheckedRow, attempt: Attempt, is_trained: bool) -> list:
        is_scored, split = keep_trained or not is_trained, row.split or "train"
        splits.add(row.split)
        counts["left_out"] += not is_scored
        if is_scored and may_be_generated:
            hashed = sampling.split_of(np.array([row.program], bytes))[0]
            counts["in_training_split"] += SPLITS[hashed] == "train"
        cell = Difficulty(0, 0)
        with contextlib.suppress(UserError):  # A row with odd sizes is scored, but in no cell.
            cell = row.difficulty()
        if on_row:
            shown = {"line": row.line, "program": row.program, "target": row.target}
            shown |= {name: size for name, size in cell._asdict().items() if size}
            shown |= {"prediction": attempt.prediction, "correct": attempt.prediction == row.target}
            on_row(shown | {"split": row.split, "scored": is_scored})
        if not config:
            return ["all", split, *([cell] if all(cell) else [])]
        # A trained row is never held out.
        return ["all"] * is_scored + [split] * (not is_trained or split == "train")

    totals = score_rows(model, rows, groups_of)
    by_split = {name: totals[name].overall.summary() for name in SPLITS if name in totals}
    summary = totals["all"].summary() if "all" in totals else {}
    summary |= {"cells": cells} if (cells := cell_summaries(totals)) else {}
    return summary | counts | ({"by_split": by_split} if any(splits) else {})


def evaluate_data(
    model: Model | Outsider,
    data: str | os.PathLike | Iterable[str | Mapping[str, Any]],
    program_column: str | None = None,
    target_column: str | None = None,
    split: str | None = None,
    on_row: Callable[[dict[str, Any]], object] | None = None,
) -> dict[str, Any]:
    """Scores a model against what the programs really print.

    Args:
      model: From `load_model`; or a function from a list of programs to a list of answers.
      data: A file; or programs; or mappings with `program`, and optionally `target` and `split`.
      program_column: The name of the column or key with the programs, if it is not a usual one.
      target_column: The same for the targets.
      split: `train`, `validation`, `test` or `all`. By default, the rows not trained on.
      on_row: Gets each row's prediction.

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
    with contextlib.ExitStack() as stack:
        in_column = model.name if isinstance(model, Outsider) and not model.function else None
        columns = Columns.named(program_column, target_column, answer=in_column)
        if isinstance(data, str | os.PathLike):
            name = os.fspath(data)
            rows = read_rows(stack.enter_context(open_text(name)), name, columns)
        else:
            name, rows = "data", given_rows(data, columns)
        alphabet = model.codec.alphabet if isinstance(model, Model) else ""
        checker = RowChecker(name, model.read, alphabet, log.warning)
        checked = checker.check(
            stack.enter_context(tqdm(rows, unit=" rows", delay=3, disable=None))
        )
        if split in SPLITS:
            checked = _only_split(list(checked), split)
        summary = _score(model, checked, split in ("train", "all"), on_row)
    if "examples" not in summary:
        cause = ": the model trained on them all. Add --split=all" if summary["left_out"] else ""
        raise UserError(f"{name} has no row that can be scored{cause}")
    notes = {"problems": checker.problems, "skipped_lines": checker.skipped_lines}
    return {"model": model.name} | summary | checker.counts | notes
