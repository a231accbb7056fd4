"""Shows the paper's config on its way to its stopping rule, beside `:fast` and beside baseline."""

import itertools
from collections.abc import Iterator, Sequence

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
def _beside_fast(paper: Entry, fast: Entry) -> Figure:
    """Draws the paper's config by step, and then beside `:fast` by the time that each took."""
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


@style.styled
def _strategies(*runs: Entry) -> Figure:
    """Draws each run's validation scores at the target, and its learning rate, by step."""
    caption = f"{style.describe(runs[0].config)} Seed 0."
    title = "Programs of length 4, nesting 1: combined and baseline at the paper's size"
    figure, panels = style.new_figure(title, caption, 3, (3.1, 2.6), sharex=True)
    characters, answers, rate = panels
    for run in runs:
        checks, strategy = run.folder.metrics(), run.config.curriculum.strategy
        steps = [check["step"] for check in checks]
        line = {"color": style.STRATEGY_COLOURS[strategy], "linewidth": 1}
        characters.plot(steps, curves.series(checks, "validation")[1], label=strategy, **line)
        answers.plot(steps, curves.series(checks, "validation", "exact_match")[1], **line)
        rate.semilogy(steps, [check["learning_rate"] for check in checks], **line)
    characters.set(title="validation characters right (%)", ylim=(0, 102))
    characters.legend(loc="lower right")
    answers.set(title="validation answers right (%)", ylim=(0, 102))
    rate.set(title="learning rate")
    rate.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    for axes in panels:
        axes.set(xlabel="step", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(axis="y", color="#eeeeee")
    return figure


def draw(runs: Sequence[Entry]) -> Iterator[tuple[str, Figure]]:
    """Draws both figures of the `paper_config` study."""
    named = {run.folder.path.name: run for run in runs}
    yield "paper_config", _beside_fast(named["program"], named["program-fast"])
    yield "paper_strategies", _strategies(named["baseline"], named["program"])
