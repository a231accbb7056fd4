"""Scores a model over a grid of difficulties that reaches past its training."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from lte.data.sampling import held_out
from lte.errors import UserError
from lte.inference.breakdown import AllTrainedOnError, evaluate_examples
from lte.inference.trained import Model
from lte.tasks import Difficulty

_GRID_LENGTHS = 10


def _default_axes(model: Model) -> tuple[list[int], list[int]]:
    """Lists the lengths and the nestings up to a model's training range, and beyond it."""
    trained, limit = model.config.task.target, model.config.task.generator.limit
    if model.reads_any_length:  # Its traces are long, so it gets few cells, far apart.
        lengths = [math.ceil(trained.length / 2), trained.length, 2 * trained.length]
        nestings = sorted({1, math.ceil(trained.nesting / 2), trained.nesting, trained.nesting + 1})
    else:
        stride = math.ceil(trained.length / _GRID_LENGTHS)
        lengths = sorted(range(trained.length + 2 * stride, 0, -stride))
        nestings = list(range(1, trained.nesting + 3))
    return [n for n in lengths if n <= limit.length], [n for n in nestings if n <= limit.nesting]


def evaluate_grid(
    model: Model,
    lengths: Sequence[int] | None = None,
    nestings: Sequence[int] | None = None,
    count: int | None = None,
) -> dict[str, Any]:
    """Scores a model on test examples for each length and nesting.

    Args:
      model: From `load_model`.
      lengths: By default, up to two steps past the model's training. For a model that reads any
        length, such as `interpreter`: its training length, half of it and twice it.
      nestings: By default, up to two steps past its training; for such a model, four of those.
      count: Examples drawn for each cell: by default 500, or 50 for a model that reads any length,
        whose traces are long. Rows of the model's training file are left out.

    Returns:
      The `cells`, and beside them the full summary at the training target.
    """
    task, trained = model.config.task.generator, model.config.task.target
    usual = _default_axes(model)
    if count is None:
        count = 50 if model.reads_any_length else 500
    axes = sorted(set(lengths or usual[0])), sorted(set(nestings or usual[1]))
    for name, values, limit in zip(Difficulty._fields, axes, task.limit, strict=True):
        if values[0] < 1 or values[-1] > limit:
            raise UserError(f"a {name} must be between 1 and {limit} for {task.name}")
    if not 1 <= count <= 1_000_000:
        raise UserError(f"count must be between 1 and 1,000,000, not {count}")
    grid = [Difficulty(*cell) for cell in itertools.product(*axes)]
    summaries = {trained: evaluate_examples(model, held_out(task, trained, "test", count))}
    for cell in tqdm(sorted(set(grid) - {trained}), unit=" cells", delay=3, disable=None):
        with contextlib.suppress(AllTrainedOnError):  # Then the cell has no score.
            summaries[cell] = evaluate_examples(model, held_out(task, cell, "test", count))
    cells = [cell._asdict() | summaries[cell] for cell in grid if cell in summaries]
    return summaries[trained] | {"model": model.name, "trained": trained._asdict(), "cells": cells}
