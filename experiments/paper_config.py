"""Shows the paper's config on its way to its stopping rule, and its time beside `:fast`'s."""

import itertools
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, StrMethodFormatter

from lte.reports.figures import curves, style
from lte.reports.results import Entry

_PAPER, _FAST = style.COLOURS[3], style.COLOURS[1]


def _by_step(axes: Axes, checks: curves.Records) -> None:
    """Draws three accuracies, and marks where the level rises and the rate first falls."""
    steps = [check["step"] for check in checks]
    for section, label, colour in (
        ("train", "training", "#999999"),
        ("at_level", "validation, at its level", style.COLOURS[4]),
        ("validation", "validation, at the target", _PAPER),
    ):
        axes.plot(steps, curves.series(checks, section)[1], color=colour, linewidth=1, label=label)
    marks = {
        before["step"]: f"length {after['level']['length']}"
        for before, after in itertools.pairwise(checks)
        if after["level"] != before["level"]
    }
    first_rate = checks[0]["learning_rate"]
    marks[max(c["step"] for c in checks if c["learning_rate"] == first_rate)] = "the rate falls"
    for step, text in marks.items():
        axes.axvline(step, color="#dddddd", linewidth=1, zorder=0)
        axes.text(step, 3, f"{text} ", rotation=90, ha="right", fontsize="small", color="#666666")
    axes.set(title="the paper's config", xlabel="step", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _by_time(axes: Axes, paper: Entry, fast: Entry) -> None:
    for run, label, colour in ((paper, "the paper's config", _PAPER), (fast, ":fast", _FAST)):
        checks = run.folder.metrics()
        minutes = [check["seconds"] / 60 for check in checks]
        scores = curves.series(checks, "validation")[1]
        axes.semilogx(minutes, scores, color=colour, linewidth=1, label=label)
    axes.set(title="validation, at the target", xlabel="minutes of training")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))


@style.styled
def draw(runs: Sequence[Entry]) -> Figure:
    """Draws the paper's config by step, and then beside `:fast` by the time that each took."""
    by_optimizer = {run.config.train.optimizer: run for run in runs}
    paper, fast = by_optimizer["sgd"], by_optimizer["soap"]
    caption = f"{style.describe(paper.config)} Seed 0. It has two cores, and :fast has one."
    title = "Programs of length 4, nesting 1: the paper's config beside :fast"
    figure, (left, right) = style.new_figure(title, caption, 2, (4.6, 3))
    _by_step(left, paper.folder.metrics())
    _by_time(right, paper, fast)
    for axes in (left, right):
        axes.set(ylim=(0, 102), ylabel="character accuracy (%)")
        axes.grid(axis="y", color="#eeeeee")
        axes.legend(loc="lower right")
    return figure
