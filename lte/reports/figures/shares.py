"""Where a curriculum that chooses for itself spent its examples."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from lte.reports.figures import style
from lte.reports.figures.curves import Records

_MAX_LABELS = 12


@style.styled
def over_time(panels: Mapping[str, Records], caption: str, columns: int) -> Figure:
    """Draws a panel for each run, with a row for each difficulty in the order of the levels."""
    title = "Where the curriculum spent its examples"
    figure, grid = style.new_figure(title, caption, len(panels), (2.9, 2.2), columns)
    for axes, (name, records) in zip(grid, panels.items(), strict=True):
        cells = sorted(records[0]["shares"], key=lambda cell: [*map(int, cell.split("x"))][::-1])
        shares = [[100 * record["shares"][cell] for record in records] for cell in cells]
        edges = [0, *(record["examples_seen"] for record in records)]
        mesh = axes.pcolormesh(
            edges, np.arange(len(cells) + 1) - 0.5, shares,
            cmap="magma_r", vmin=0, vmax=100, rasterized=True,
        )  # fmt: skip
        stride = math.ceil(len(cells) / _MAX_LABELS)
        labels = [cell.replace("x", ", ") for cell in cells[::stride]]
        axes.set_yticks(range(0, len(cells), stride), labels, fontsize=7.5)
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(4))
        axes.set_title(name, fontsize=8.5)
    for axes in grid[::columns]:
        axes.set_ylabel("length, nesting")
    for axes in grid[-columns:]:
        axes.set_xlabel("training examples")
    figure.colorbar(mesh, ax=grid, label="% of examples", pad=0.015)
    return figure
