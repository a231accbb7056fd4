"""How soon each run of `pushdown` solves its cell of Figure 4, and which cells have seeds."""

from collections.abc import Sequence

from lte.reports.results import Entry, group

SOLVED = 0.9  # Of whole answers, on validation data at the target.


def solved_at(run: Entry) -> int | None:
    """Returns the step at which a run first solved its cell, if it ever did."""
    checks = run.folder.metrics()
    return next((c["step"] for c in checks if c["validation"]["exact_match"] >= SOLVED), None)


def budget_left(run: Entry) -> float:
    """Returns the share of its steps that a run had left when it first solved its cell."""
    budget = run.config.train.max_steps
    return 1 - (solved_at(run) or budget) / budget


def in_cells_with_seeds(runs: Sequence[Entry]) -> list[Entry]:
    """Keeps the runs of those cells that have more than one seed."""
    cells = group(runs, lambda run: run.cell).values()
    return [run for own in cells if len({run.config.seed for run in own}) > 1 for run in own]
