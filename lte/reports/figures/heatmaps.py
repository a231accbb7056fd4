"""Annotated heatmaps over length and nesting."""

import dataclasses
import functools
import math
import textwrap
from collections.abc import Mapping, Sequence
from operator import getitem
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from lte.config import RunConfig
from lte.reports.figures import captions, style
from lte.reports.results import METRICS
from lte.reports.statistics import Points

_MAX_ANNOTATED = 150  # Cells in a panel.
_TITLE_INCHES = 0.088  # For each character of a panel's title.
_LEAST_SPAN = 4  # Points, so that noise does not fill the colour scale.
GUESS, LITERALS = "constant guess", "answer is a literal"  # The panels that show floors.


@dataclasses.dataclass(frozen=True)
class Cell(Points):
    """A figure's percentages in one grid cell, one for each seed that has a result."""

    seeds: int = 1  # That were planned.
    absent: str = "missing"  # What to say if no seed has a result.

    def label(self, signed: bool) -> str:
        """Words the mean, with the standard deviation; or, if `signed`, with the 95% interval."""
        if not self.values:
            return self.absent
        lines = [f"{self.mean:+.1f}" if signed else f"{self.mean:.1f}"]
        if len(self.values) > 1:
            lines.append(f"±{self.margin if signed else self.spread:.1f}")
        if len(self.values) < self.seeds:
            lines.append(f"{len(self.values)} of {self.seeds}")
        return "\n".join(lines).replace("-", "\N{MINUS SIGN}")


Panel = Mapping[tuple[int, int], Cell]  # By length and nesting.


def _draw(axes: Any, panel: Panel, grid: Sequence[list[int]], colours: Any, signed: bool) -> None:
    lengths, nestings = grid
    cells = [[panel.get((length, nesting), Cell()) for length in lengths] for nesting in nestings]
    means = np.ma.masked_invalid([[cell.mean for cell in row] for row in cells])
    edges = (np.arange(len(axis) + 1) - 0.5 for axis in grid)
    axes.patch.set(hatch="////", edgecolor="#dddddd")  # Shows through where a cell has no result.
    axes.pcolormesh(*edges, means, cmap=colours.cmap, norm=colours.norm, edgecolors="white", lw=0.5)
    for y, x in np.ndindex(means.shape):
        cell = cells[y][x]
        if unsure := signed and cell.values and not cell.is_sure:
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fc="#e3e3e3", ec="white", lw=0.5))
        if means.size > _MAX_ANNOTATED:
            continue
        dark = (
            cell.values
            and not unsure
            and np.dot(colours.to_rgba(cell.mean)[:3], (0.3, 0.59, 0.11)) < 0.5
        )
        axes.text(
            x, y, cell.label(signed), ha="center", va="center", in_layout=False,
            color="white" if dark else "black", fontsize=8.5 if cell.values else 7,
        )  # fmt: skip
    stride = math.ceil(len(lengths) / 20)
    axes.set_xticks(range(0, len(lengths), stride), lengths[::stride])
    axes.set_yticks(range(len(nestings)), nestings)
    axes.set_xlabel("length")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _colours(figures: Sequence[Mapping[str, Panel]], signed: bool) -> Any:
    """Fits a colour scale to the scores. A floor that is below them all is grey."""
    panels = (pair for figure in figures for pair in figure.items())
    scored = (panel for name, panel in panels if not name.endswith((GUESS, LITERALS)))
    means = [cell.mean for panel in scored for cell in panel.values() if cell.values] or [0, 100]
    if signed:
        reach = max([1.0, *map(abs, means)])
        return matplotlib.cm.ScalarMappable(Normalize(-reach, reach), "RdBu")
    low = min(math.floor(min(means)), 100 - _LEAST_SPAN)
    scale = Normalize(low, max(math.ceil(max(means)), low + _LEAST_SPAN))
    viridis = matplotlib.colormaps["viridis"].with_extremes(under="#e3e3e3")
    return matplotlib.cm.ScalarMappable(scale, viridis)


@style.styled
def heatmaps(
    panels: Mapping[str, Panel],
    title: str,
    caption: str,
    signed: bool = False,
    beside: Sequence[Mapping[str, Panel]] = (),
) -> Figure:
    """Draws panels on one colour scale, which spans their scores. If `signed`, it centres on 0.

    The scale also spans the panels of the figures that this one is shown `beside`.
    """
    grid = [sorted({key[axis] for panel in panels.values() for key in panel}) for axis in (0, 1)]
    titles = _TITLE_INCHES * max(len(line) for name in panels for line in name.split("\n"))
    width = max(min(10.0, 0.56 * len(grid[0]) + 0.35), titles)
    size = width, min(6.0, 0.56 * len(grid[1]) + 0.55)
    rows = math.ceil(len(panels) / max(1, int(13 / size[0])))
    columns = math.ceil(len(panels) / rows)
    figure, grid_axes = style.new_figure(title, caption, len(panels), size, columns, sharey=True)
    colours = _colours([panels, *beside], signed)
    for axes, (name, panel) in zip(grid_axes, panels.items(), strict=True):
        _draw(axes, panel, grid, colours, signed)
        axes.set_title(name)
    for axes in grid_axes[::columns]:
        axes.set_ylabel("nesting")
    label = "percentage points" if signed else "%"
    figure.colorbar(colours, ax=grid_axes, label=label, pad=0.015, aspect=14)
    return figure


def outline(axes: Any, width: int, height: int) -> None:
    """Marks so many grid cells, from the easiest, as the training range."""
    box = Rectangle((-0.5, -0.5), width, height, fill=False, clip_on=False, zorder=5)
    axes.add_patch(box).set(edgecolor="#e41a1c", linewidth=2.2)


def _panel(grid: Mapping[str, Any], *keys: str) -> Panel:
    """Takes one share, by its nested keys, from each cell of an evaluation."""
    return {
        (cell["length"], cell["nesting"]): Cell([100 * functools.reduce(getitem, keys, cell)])
        for cell in grid["cells"]
    }


def side_by_side(grids: Sequence[Mapping[str, Any]], whole: Mapping[str, Any]) -> Figure:
    """Draws the whole answers of several evaluations, beside the floor of the `whole` of them."""
    panels = {
        f"{textwrap.fill(grid['model'], 22)}\n{measure.replace('_', ' ')}": _panel(grid, measure)
        for grid in grids
        for measure in ("exact_match", "extracted_match")
        if measure in grid
    }
    most = max(cell["examples"] for grid in grids for cell in grid["cells"])
    caption = f"Up to {most:,} examples a cell. The last panel is the most that copying could get."
    floor = {LITERALS: _panel(whole, "literal_answers")}
    source = f". Generator: {whole['generator']}" if "generator" in whole else ""
    return heatmaps(panels | floor, f"Whole answers that are right{source}", caption)


@style.styled
def generalization(config: RunConfig, grid: Mapping[str, Any]) -> Figure:
    """Draws the result of `evaluate_grid` beside its floors, with the training range outlined."""
    cells = {(cell["length"], cell["nesting"]): cell for cell in grid["cells"]}
    panels = {
        METRICS["char_accuracy"]: _panel(grid, "char_accuracy"),
        GUESS: _panel(grid, "constant_guess", "char_accuracy"),
        METRICS["exact_match"]: _panel(grid, "exact_match"),
        LITERALS: _panel(grid, "literal_answers"),
    }
    caption = f"{grid['examples'] + grid['left_out']:,} test examples a cell."
    if any(cell["left_out"] for cell in cells.values()):
        caption += " Rows of the training file are left out."
    caption += f" How it was trained: {captions.describe(config)}"
    source = textwrap.shorten(grid["generator"], 50, placeholder=" ...")
    title = f"Inside the training range (outlined) and beyond it. Generator: {source}"
    figure = heatmaps(panels, title, caption)
    width, height = (
        len({key[axis] for key in cells if key[axis] <= trained})
        for axis, trained in enumerate(config.task.target)
    )
    for axes in figure.axes[: len(panels) : 2] if width and height else []:
        outline(axes, width, height)
    return figure
