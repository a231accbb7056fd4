"""Scores a model over a grid of difficulties that reaches past its training."""

import contextlib
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from lte.config.schema import TaskConfig
from lte.data.sampling import grid_cells, held_out, joined
from lte.errors import UserError, unknown
from lte.inference.breakdown import (
    AllTrainedOnError,
    cell_summaries,
    evaluate_examples,
    score_examples,
)
from lte.inference.outsider import Outsider, with_rule
from lte.inference.trained import Model
from lte.tasks import TASKS, Difficulty, imperative, program

_GRID_LENGTHS, _COUNT = 10, 500
GENERATORS = "paper", "own", "imperative"
_FOR_OUTSIDERS = {  # A task, and its usual lengths and nestings.
    "paper": (program.TASK, (4, 5, 6), (1, 2, 3)),
    "imperative": (imperative.STANDARD, (2, 4, 6), (2, 4, 8)),
}


def _chosen_task(config: TaskConfig, generator: str) -> tuple[TaskConfig, str]:
    """Returns the settings that a model's grid is drawn with, and a name for them."""
    if generator == "imperative":
        if config.name != generator:
            raise UserError(
                "this model did not train on the imperative task: to score it there, give --data "
                "the rows of `lte generate --config=imperative`"
            )
        return config, generator
    if generator == "paper" and config.one_pass:  # Then it has trained on programs like those.
        config = config.of_one_pass
    if config.name != "program" or TASKS.is_users(config.name):
        return config, config.name
    usual = {"shape": "chain", "max_multiplier": 0, "operations": ""}
    if generator == "paper":
        config = dataclasses.replace(config, **usual)  # type: ignore[arg-type]
    own = (f"{key}={value}" for key in usual if (value := getattr(config, key)) != usual[key])
    return config, " ".join(own) or "paper"


def _default_axes(
    model: Model, trained: Difficulty, limit: Difficulty
) -> tuple[list[int], list[int]]:
    """Lists the lengths and the nestings up to a model's training range, and beyond it."""
    if model.reads_any_length:  # It is slow on long numbers, so it gets few cells, far apart.
        lengths = [math.ceil(trained.length / 2), trained.length, 2 * trained.length]
        nestings = sorted({1, math.ceil(trained.nesting / 2), trained.nesting, trained.nesting + 1})
    else:
        stride = math.ceil(trained.length / _GRID_LENGTHS)
        lengths = sorted(range(trained.length + 2 * stride, 0, -stride))
        nestings = list(range(1, trained.nesting + 3))
    return [n for n in lengths if n <= limit.length], [n for n in nestings if n <= limit.nesting]


def _evaluate_outsider(
    model: Outsider, lengths: Sequence[int], nestings: Sequence[int], count: int, generator: str
) -> dict[str, Any]:
    task, usual_lengths, usual_nestings = _FOR_OUTSIDERS[generator]
    grid = grid_cells(task, lengths or usual_lengths, nestings or usual_nestings, count)
    examples = joined(held_out(task, cell, "test", count) for cell in grid)
    totals = score_examples(
        model, examples, lambda row: ["all", Difficulty(row.length, row.nesting)]
    )
    names = {"model": model.name, "generator": generator}
    return totals["all"].summary() | names | {"cells": cell_summaries(totals)}


def evaluate_grid(
    model: Model | Outsider,
    lengths: Sequence[int] | None = None,
    nestings: Sequence[int] | None = None,
    count: int | None = None,
    generator: str = "paper",
    extract: str | None = None,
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
      generator: `paper` gives every model of programs the paper's, and `own` gives each the kind
        that it trained on. A model of another task, such as addition, always gets that task.
        `imperative` gives real loops to a function, or to a model that trained on them.
      extract: A regular expression that finds the answer in a function's reply.

    Returns:
      The `cells`, the `generator` that drew them, and the full summary at the training target.
    """
    if generator not in GENERATORS:
        raise unknown("generator", generator, GENERATORS)
    lengths, nestings = ([] if axis is None else [*map(int, axis)] for axis in (lengths, nestings))
    if isinstance(model := with_rule(model, extract), Outsider):
        count, name = _COUNT if count is None else count, generator.replace("own", "paper")
        return _evaluate_outsider(model, lengths, nestings, count, name)
    config, name = _chosen_task(model.config.task, generator)
    task = config.generator
    trained = Difficulty(*map(min, config.target, task.limit))
    usual = _default_axes(model, trained, task.limit)
    if count is None:
        count = 50 if model.reads_any_length else _COUNT
    if task.limit.length < max(lengths, default=0) <= model.task.limit.length:
        raise UserError(
            f"the paper's programs go up to length {task.limit.length}: for longer ones of the "
            "model's own kind, add --generator=own"
        )
    grid = grid_cells(task, lengths or usual[0], nestings or usual[1], count)
    summaries = {trained: evaluate_examples(model, held_out(task, trained, "test", count))}
    for cell in tqdm(sorted(set(grid) - {trained}), unit=" cells", delay=3, disable=None):
        with contextlib.suppress(AllTrainedOnError):  # Then the cell has no score.
            summaries[cell] = evaluate_examples(model, held_out(task, cell, "test", count))
    cells = [cell._asdict() | summaries[cell] for cell in grid if cell in summaries]
    names = {"model": model.name, "generator": name}
    return summaries[trained] | names | {"trained": trained._asdict(), "cells": cells}
