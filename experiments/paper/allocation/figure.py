"""The experiment's figure."""

import csv
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from experiments.paper.allocation.training import ARMS, EASY, HARD, RISE, configure
from lte.reports.figures import style

_PANELS = {
    "dimension": (f"Effective dimension, {EASY} digits", "participation ratio", 1),
    "old_readout": (f"Read-out fitted at step {RISE}", "digits decoded (%)", 100),
    "new_readout": ("Read-out fitted afresh", "digits decoded (%)", 100),
    "hard_accuracy": (f"The model on {HARD} digits", "character accuracy (%)", 100),
}


@style.styled
def draw(measurements: Path) -> Figure:
    with measurements.open() as file:
        rows = list(csv.DictReader(file))
    seeds = sorted({row["seed"] for row in rows})
    caption = (
        f"Memorization, with 2 × {configure('naive', 0).model.hidden_size} cells (the paper has "
        f"2 × 400) and the :fast recipe at a constant rate. The level waits at {EASY} digits until "
        f"the vertical line, then rises to {HARD}; in a control it stays. Baseline trains on "
        f"{HARD} digits throughout. Lines are means of {len(seeds)} seeds, and bands their range."
    )
    title = "What happens to the code for easy examples when the level rises"
    figure, grid = style.new_figure(title, caption, len(_PANELS), (2.8, 2.7))
    for strategy, rises in ARMS:
        arm = [row for row in rows if (row["strategy"], row["rises"]) == (strategy, str(rises))]
        runs = [[row for row in arm if row["seed"] == seed] for seed in seeds]
        steps, colour = [int(row["step"]) for row in runs[0]], style.STRATEGY_COLOURS[strategy]
        control = (strategy, True) in ARMS and not rises
        for axes, (measure, (*_, scale)) in zip(grid, _PANELS.items(), strict=True):
            values = scale * np.array([[float(row[measure]) for row in run] for run in runs])
            label = strategy + ", control" * control
            axes.plot(steps, values.mean(0), "--" if control else "-", color=colour, label=label)
            axes.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.15, lw=0)
    for axes, (name, unit, scale) in zip(grid, _PANELS.values(), strict=True):
        axes.axvline(RISE, color="#999999", linestyle=":", linewidth=1)
        axes.set(title=name, xlabel="step", ylabel=unit, ylim=(0, 102 if scale == 100 else None))
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside right center")
    return figure
