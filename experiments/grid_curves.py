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


def _accuracy(run: Entry, check: dict) -> float:
    return check["validation"]["char_accuracy"]


def _is_at_target(run: Entry, check: dict) -> float:
    return check["level"] == run.config.task.target._asdict()


def _mean_curve(
    runs: Sequence[Entry], measure: Callable[[Entry, dict], float], steps: Sequence[int]
) -> np.ndarray:
    """Averages a measure over the runs at the given steps, as a percentage. The records of two
    runs may keep different checks, so each curve is interpolated."""

    def curve(run: Entry) -> np.ndarray:
        checks = run.folder.metrics()
        own_steps = [check["step"] for check in checks]
        return np.interp(steps, own_steps, [measure(run, check) for check in checks])

    return 100 * np.mean([curve(run) for run in runs], axis=0)


def lead(runs: Sequence[Entry], others: Sequence[Entry], steps: Sequence[int]) -> np.ndarray:
    """Returns the points by which the runs lead at each step, over the seeds that both have."""
    shared = {run.config.seed for run in runs} & {run.config.seed for run in others}
    ours, theirs = ([run for run in side if run.config.seed in shared] for side in (runs, others))
    return _mean_curve(ours, _accuracy, steps) - _mean_curve(theirs, _accuracy, steps)


@style.styled
def draw(runs: Sequence[Entry]) -> Figure:
    """Draws each curriculum's lead over baseline by step, beside its way to the target level."""
    strategies = whole_grids(runs)
    baseline = strategies.pop("baseline")
    # The curve that starts last has only steps that every other curve covers.
    steps = max([check["step"] for check in run.folder.metrics()] for run in runs)
    caption = f"{style.describe(runs[0].config)} Each line is a mean over cells and seeds, "
    caption += "on validation data at the runs' targets."
    figure, (left, right) = style.new_figure("When each curriculum leads", caption, 2, (4.2, 2.8))
    left.axhline(0, color=style.STRATEGY_COLOURS["baseline"], linewidth=1)
    for name, own in strategies.items():
        colour, label = style.STRATEGY_COLOURS[name], f"{name}, {len(own)} runs"
        left.plot(steps, lead(own, baseline, steps), color=colour, label=label)
        if name != "mix":  # It ignores its level.
            right.plot(steps, _mean_curve(own, _is_at_target, steps), color=colour)
    left.set(xlabel="step", ylabel="characters right, less baseline (points)")
    right.set(xlabel="step", ylabel="runs at their last level (%)")
    left.legend(loc="lower right")
    return figure
