"""Scores a model on a user's examples, without the rows that it was trained on."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from tqdm import tqdm

from lte.data.sampling import SPLITS
from lte.errors import UserError, unknown
from lte.inference.outsider import Outsider, with_rule
from lte.inference.trained import Model
from lte.log import log
from lte.tasks import read_as_written
from lte.user_data.listing import Listing
from lte.user_data.reader import given_rows, read_rows
from lte.user_data.rows import Columns
from lte.user_data.splits import hold_out
from lte.user_data.text_files import open_text
from lte.user_data.totals import Totals
from lte.user_data.truth import CheckedRow, RowChecker


def _only_split(rows: list[CheckedRow], split: str) -> Iterator[CheckedRow]:
    """Takes the rows of one split. If the file marks none so, they are chosen as in training."""
    splits = np.array([SPLITS.index(row.split or "train") for row in rows], int)
    if not any(row.split for row in rows) or SPLITS.index(split) not in splits:
        splits = hold_out(np.array([row.program for row in rows], bytes), splits)
    for row in itertools.compress(rows, splits == SPLITS.index(split)):
        yield row._replace(split=row.split and split)


def _check_split(model: Model | Outsider, split: str | None) -> None:
    """Refuses an unknown split, and asks for one if the model's training rows are unknown."""
    if split not in (None, "all", *SPLITS):
        raise unknown("split", str(split), ["all", *SPLITS])
    data = model.config.task.data if isinstance(model, Model) else ""
    if data and model.trained_on is None and not split:
        raise UserError(
            f"this model was trained on {data}, which is not here as it was, so its training rows "
            "are unknown: restore that file, or choose rows with --split"
        )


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
    _check_split(model, split)
    model = with_rule(model, extract)
    in_column = model.name if isinstance(model, Outsider) and not model.function else None
    columns = Columns.named(program_column, target_column, answer=in_column, group=by, rows=rows)
    with contextlib.ExitStack() as stack:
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
        listing = Listing(model, checker.bad_rows, on_row) if on_row else None
        totals = Totals(model, checker, listing, split in ("train", "all"), has_groups=bool(by))
        summary = totals.score(checked)
    if "examples" not in summary:
        cause = ": the model trained on them all. Add --split=all" if summary["left_out"] else ""
        raise UserError(f"{name} has no row that can be scored{cause}")
    problems = sorted(checker.problems, key=lambda problem: problem["line"])
    notes = {"problems": problems, "skipped_lines": checker.skipped_lines}
    return {"model": model.name} | summary | checker.counts | notes
