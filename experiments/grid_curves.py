"""Shows when each curriculum gains on baseline, over all cells of Figure 4's grid."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure

from lte.reports.figures import style
from lte.reports.results import Entry, by_strategy, group


def whole_grids(runs: Sequence[Entry]) -> dict[str, list[Entry]]:
    """Groups runs by strategy, with only those seeds for which the strategy has every cell."""
    cells = {run.setting for run in runs}
    seeds = group(runs, lambda run: (run.config.curriculum.strategy, run.config.seed))
    return by_strategy([run for own in seeds.values() if len(own) == len(cells) for run in own])


def paired_grids(runs: Sequence[Entry]) -> dict[str, list[Entry]]:
    """Groups runs by strategy, with only those seeds for which every strategy has every cell."""
    whole = whole_grids(runs)
    shared = set.intersection(*({run.config.seed for run in own} for own in whole.values()))
    return {name: [run for run in own if run.config.seed in shared] for name, own in whole.items()}


def _accuracy(run: Entry, check: dict) -> float:
    return check["validation"]["char_accuracy"]


def _is_at_target(run: Entry, check: dict) -> float:
    return check["level"] == run.config.task.target._asdict()


def _mean_curve(runs: Sequence[Entry], measure: Callable[[Entry, dict], float]) -> np.ndarray:
    """Averages a measure over the runs at each check, as a percentage."""
    curves = [[measure(run, check) for check in run.folder.metrics()] for run in runs]
    return 100 * np.mean(curves, axis=0)


@style.styled
def draw(runs: Sequence[Entry]) -> Figure:
    """Draws each curriculum's lead over baseline by step, beside its way to the target level."""
    strategies = paired_grids(runs)
    steps = [check["step"] for check in runs[0].folder.metrics()]
    baseline = _mean_curve(strategies.pop("baseline"), _accuracy)
    caption = f"{style.describe(runs[0].config)} Each line is the mean of "
    caption += f"{len(strategies['naive'])} runs, on validation data at their targets."
    figure, (lead, level) = style.new_figure("When each curriculum leads", caption, 2, (4.2, 2.8))
    lead.axhline(0, color=style.STRATEGY_COLOURS["baseline"], linewidth=1)
    for name, own in strategies.items():
        colour = style.STRATEGY_COLOURS[name]
        lead.plot(steps, _mean_curve(own, _accuracy) - baseline, color=colour, label=name)
        if name != "mix":  # It ignores its level.
            level.plot(steps, _mean_curve(own, _is_at_target), color=colour)
    lead.set(xlabel="step", ylabel="characters right, less baseline (points)")
    level.set(xlabel="step", ylabel="runs at their last level (%)")
    lead.legend(loc="lower right")
    return figure
