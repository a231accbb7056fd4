"""Scores a model over a grid of difficulties that reaches past its training."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from lte.data.sampling import grid_cells, held_out, joined
from lte.inference.breakdown import (
    AllTrainedOnError,
    cell_summaries,
    evaluate_examples,
    score_examples,
)
from lte.inference.outsider import Outsider
from lte.inference.trained import Model
from lte.tasks import Difficulty, program

_GRID_LENGTHS, _COUNT = 10, 500


def _default_axes(model: Model) -> tuple[list[int], list[int]]:
    """Lists the lengths and the nestings up to a model's training range, and beyond it."""
    trained, limit = model.config.task.target, model.config.task.generator.limit
    if model.reads_any_length:  # It is slow on long numbers, so it gets few cells, far apart.
        lengths = [math.ceil(trained.length / 2), trained.length, 2 * trained.length]
        nestings = sorted({1, math.ceil(trained.nesting / 2), trained.nesting, trained.nesting + 1})
    else:
        stride = math.ceil(trained.length / _GRID_LENGTHS)
        lengths = sorted(range(trained.length + 2 * stride, 0, -stride))
        nestings = list(range(1, trained.nesting + 3))
    return [n for n in lengths if n <= limit.length], [n for n in nestings if n <= limit.nesting]


def _evaluate_outsider(
    model: Outsider, lengths: Sequence[int], nestings: Sequence[int], count: int | None
) -> dict[str, Any]:
    count, task = _COUNT if count is None else count, program.TASK
    grid = grid_cells(task, lengths, nestings, count)
    examples = joined(held_out(task, cell, "test", count) for cell in grid)
    totals = score_examples(model, examples, lambda row: ["all", Difficulty(*row[2:])])
    return totals["all"].summary() | {"model": model.name, "cells": cell_summaries(totals)}


def evaluate_grid(
    model: Model | Outsider,
    lengths: Sequence[int] | None = None,
    nestings: Sequence[int] | None = None,
    count: int | None = None,
) -> dict[str, Any]:
    """Scores a model on test examples for each length and nesting.

    Args:
      model: From `load_model`. Or a function from a list of programs to a list of answers, whose
        grid is by default Figure 4's, and whose summary is of all its cells together.
      lengths: By default, up to two steps past the model's training. For a model that reads any
        length, as the bundled `pushdown` does: its training length, half of it and twice it.
      nestings: By default, up to two steps past its training; for such a model, four of those.
      count: Examples drawn for each cell: by default 500, or 50 for a model that reads any length,
        which is slower. Rows of the model's training file are left out.

    Returns:
      The `cells`, and beside them the full summary at the training target.
    """
    lengths, nestings = ([] if axis is None else [*map(int, axis)] for axis in (lengths, nestings))
    if isinstance(model, Outsider):
        return _evaluate_outsider(model, lengths or (4, 5, 6), nestings or (1, 2, 3), count)
    task, trained = model.config.task.generator, model.config.task.target
    usual = _default_axes(model)
    if count is None:
        count = 50 if model.reads_any_length else _COUNT
    grid = grid_cells(task, lengths or usual[0], nestings or usual[1], count)
    summaries = {trained: evaluate_examples(model, held_out(task, trained, "test", count))}
    for cell in tqdm(sorted(set(grid) - {trained}), unit=" cells", delay=3, disable=None):
        with contextlib.suppress(AllTrainedOnError):  # Then the cell has no score.
            summaries[cell] = evaluate_examples(model, held_out(task, cell, "test", count))
    cells = [cell._asdict() | summaries[cell] for cell in grid if cell in summaries]
    return summaries[trained] | {"model": model.name, "trained": trained._asdict(), "cells": cells}
