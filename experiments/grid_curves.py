"""Shows when each curriculum gains on baseline, over all cells of Figure 4's grid."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure

from lte.reports.figures import style
from lte.reports.results import Entry, by_strategy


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
    """Returns the points by which the runs lead the others on validation data, at each step."""
    return _mean_curve(runs, _accuracy, steps) - _mean_curve(others, _accuracy, steps)


@style.styled
def draw(runs: Sequence[Entry]) -> Figure:
    """Draws each curriculum's lead over baseline by step, beside its way to the target level."""
    strategies = by_strategy(runs)
    baseline = strategies.pop("baseline")
    # The curve that starts last has only steps that every other curve covers.
    steps = max([check["step"] for check in run.folder.metrics()] for run in runs)
    caption = f"{style.describe(runs[0].config)} Each line is a mean over cells and seeds, "
    caption += "on validation data at the runs' targets."
    figure, (left, right) = style.new_figure("When each curriculum leads", caption, 2, (4.2, 2.8))
    left.axhline(0, color=style.STRATEGY_COLOURS["baseline"], linewidth=1)
    for name, own in strategies.items():
        colour = style.STRATEGY_COLOURS[name]
        left.plot(steps, lead(own, baseline, steps), color=colour, label=name)
        if name != "mix":  # It ignores its level.
            right.plot(steps, _mean_curve(own, _is_at_target, steps), color=colour)
    left.set(xlabel="step", ylabel="characters right, less baseline (points)")
    right.set(xlabel="step", ylabel="runs at their last level (%)")
    left.legend(loc="lower right")
    return figure
