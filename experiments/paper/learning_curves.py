"""Draws recorded runs as a line each, with a dot for the test at its end."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from lte.reports.figures import curves, style
from lte.reports.results import METRICS, Entry

Groups = Mapping[str, Sequence[Entry]]  # By their label in the legend.

_AXIS_LABELS = {"examples_seen": "training examples", "step": "step"}
_NEAR = 0.02  # Of the longest run. Dots that are closer than this could hide each other.
_DOT = 6  # Points.


class Panel(NamedTuple):
    """One pair of axes, and the runs on it."""

    title: str
    groups: Groups
    metric: str = "char_accuracy"


def _draw_panel(axes: Any, panel: Panel, against: str, looks: Mapping[str, dict]) -> None:
    checks = {label: [run.folder.metrics() for run in runs] for label, runs in panel.groups.items()}
    ends = {label: [run[-1][against] for run in runs] for label, runs in checks.items()}
    near = _NEAR * max(map(max, ends.values()))
    for label, runs in panel.groups.items():
        for run, records, end in zip(runs, checks[label], ends[label], strict=True):
            _, scores = curves.series(records, "validation", panel.metric)
            [line] = axes.plot([r[against] for r in records], scores, linewidth=1, **looks[label])
            # Groups that end in the same place get a column of dots each.
            crowd = [other for other in ends if any(abs(x - end) < near for x in ends[other])]
            aside = offset_copy(axes.transData, axes.figure, _DOT * crowd.index(label), 0, "points")
            axes.plot(
                end, 100 * run.test[panel.metric], "o", color=line.get_color(), mec="white",
                markersize=_DOT, transform=aside, clip_on=False, zorder=3,
            )  # fmt: skip
        line.set_label(label)
    axes.margins(x=0.09)
    curves.frame(axes)
    axes.set(title=panel.title, xlabel=_AXIS_LABELS[against], ylabel=f"{METRICS[panel.metric]} (%)")


@style.styled
def draw(
    title: str,
    caption: str,
    panels: Sequence[Panel],
    against: str = "examples_seen",
    looks: Mapping[str, dict] | None = None,
) -> Figure:
    """Draws validation scores `against` examples or steps.

    `looks` has each group's options for Matplotlib's `plot`. By default, each has its own colour.
    """
    colours = style.Colours.of(panels[0].groups).strategies
    looks = looks or {label: {"color": colour} for label, colour in colours.items()}
    caption += " Each line is one run on validation data, and the dot beside its end is the test."
    figure, grid = style.new_figure(title, caption, len(panels), (4.6, 3), min(2, len(panels)))
    for axes, panel in zip(grid, panels, strict=True):
        _draw_panel(axes, panel, against, looks)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside right center")
    return figure
