"""Accuracy against length, for the tasks that have no nesting."""

import collections
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

from matplotlib.figure import Figure

from lte.reports.figures import style
from lte.reports.figures.heatmaps import GUESS, Cell

Line = Mapping[int, Cell]  # By length.


@style.styled
def lines(
    panels: Mapping[str, Mapping[str, Line]],
    floor: Line | None,
    title: str,
    caption: str,
    colours: Mapping[str, str],
) -> Figure:
    """Draws panels of lines. A point without a result is a gap, and is named under the axis.

    `colours` are by label. Lines of one colour have different dashes.
    """
    size = (2.7, 2.8) if len(panels) > 1 else (5.5, 3.2)
    figure, grid_axes = style.new_figure(title, caption, len(panels), size, sharey=True)
    dashes = collections.defaultdict[str, Iterator](lambda: itertools.cycle(("-", "--", "-.", ":")))
    looks = {
        label: {"color": colour, "linestyle": next(dashes[colour]), "marker": marker}
        for (label, colour), marker in zip(colours.items(), itertools.cycle(style.MARKERS))
    }
    handles: dict[str, Any] = {}
    for axes, (name, panel) in zip(grid_axes, panels.items(), strict=True):
        lengths = sorted({length for line in panel.values() for length in line})
        absent = 0
        for label, line in panel.items():
            cells = [line.get(length, Cell()) for length in lengths]
            absent += sum(not cell.values for cell in cells)
            spreads = [cell.spread for cell in cells]
            handles[label] = axes.errorbar(
                lengths, [cell.mean for cell in cells],
                None if all(map(math.isnan, spreads)) else spreads,
                markersize=4, capsize=2, linewidth=1.2, **looks[label],
            )  # fmt: skip
        if floor:
            guesses = [floor.get(length, Cell()).mean for length in lengths]
            [handles[GUESS]] = axes.plot(lengths, guesses, ":_", color="black", linewidth=1)
        note = f"\n({absent} without a result, not drawn)" if absent else ""
        axes.set(title=name, xlabel=f"length{note}", ylim=(-2, 103))
        axes.set_xticks(lengths[:: math.ceil(len(lengths) / 10)])
        axes.grid(axis="y", color="#eeeeee")
    grid_axes[0].set_ylabel("test accuracy (%)")
    style.legend(figure, handles)
    return figure
