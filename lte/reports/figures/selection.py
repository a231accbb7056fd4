"""Validation accuracy against each key that a sweep tunes."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from lte.reports.figures import style
from lte.reports.statistics import Points
from lte.reports.tuning import TunedArm, contests

_MAX_PANELS = 24


@style.styled
def against_keys(arms: Sequence[TunedArm], measure: str, colours: style.Colours) -> Figure:
    """Draws a panel for each arm and tuned key, with a line for each strategy.

    Only numbers are tuned, so the points of a line have an order.
    """
    panels: dict[tuple[str, str], list] = {}
    for arm, choice in contests(arms):
        for key in choice.winner.settings:
            panels.setdefault((arm.label, key), []).append(choice)
    keys, count = {key for _, key in panels}, min(len(panels), _MAX_PANELS)
    caption = "Lines are means, dots are seeds, and a star is what was chosen."
    if len(keys) > 1:
        caption += " The other tuned keys have their chosen values."
    if len(panels) > count:
        caption += f" These are the first {count} of {len(panels)} panels."
    columns = len(keys) if len(keys) > 1 else min(count, 4)
    title = f"Validation {measure}, at the end of training"
    figure, grid = style.new_figure(title, caption, count, (3.1, 2.6), columns, sharey=True)
    handles = {}
    for axes, ((arm_label, key), choices) in zip(grid, panels.items(), strict=False):
        values = sorted({one.settings[key] for choice in choices for one in choice.candidates})
        for index, choice in enumerate(choices):
            best, colour = choice.winner.settings, colours.strategies[choice.strategy]
            xs = np.arange(len(values)) + 0.2 * ((index + 0.5) / len(choices) - 0.5)
            line = [Points()] * len(values)
            for one, points in choice.ranking:
                if one.settings | {key: best[key]} == best:
                    line[values.index(one.settings[key])] = points
            [handles[choice.strategy]] = axes.plot(xs, [own.mean for own in line], color=colour)
            for x, own in zip(xs, line, strict=True):
                axes.plot([x] * len(own.values), own.values, ".", color=colour, alpha=0.6)
            at = values.index(best[key])
            axes.plot(xs[at], line[at].mean, "*", c=colour, mec="black", mew=0.5, ms=12, zorder=3)
        axes.set_xticks(range(len(values)), [f"{value:g}" for value in values])
        axes.set(title=textwrap.fill(arm_label, 34), xlabel=key, xlim=(-0.3, len(values) - 0.7))
    for axes in grid[::columns]:
        axes.set_ylabel("validation (%)")
    style.legend(figure, handles)
    return figure
