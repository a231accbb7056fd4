"""Learning curves, with the level changes marked."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from lte import curriculum
from lte.config import RunConfig
from lte.reports.figures import captions, style
from lte.reports.outputs import free_stem
from lte.reports.results import METRICS, Entry
from lte.runs.folder import RunFolder
from lte.tasks import Difficulty

Records = Sequence[Mapping[str, Any]]
_MAX_LABELS, _MAX_POINTS = 12, 300


def has_shares(records: Records) -> bool:
    """Tells whether a run chose its own examples, so that its `level` is not what it drew."""
    return bool(records) and "shares" in records[0]


def _follows_level(config: RunConfig, records: Records) -> bool:
    """Tells whether the level decides what a run draws. An unknown strategy is taken to do so."""
    rule, target = config.curriculum, config.task.target
    if has_shares(records):
        return False
    if rule.strategy not in curriculum.STRATEGIES:
        return True
    first, last = (
        curriculum.probabilities(rule.strategy, level, target, rule.mix_fraction)
        for level in (Difficulty(1, 1), target)
    )
    return bool((first != last).any())


def _level_changes(config: RunConfig, records: Records) -> list[tuple[Mapping, Mapping]]:
    """Lists the checks at which the level rose, each with the new level, if the run follows it."""
    if not _follows_level(config, records):
        return []
    return [(a, b["level"]) for a, b in itertools.pairwise(records) if a["level"] != b["level"]]


def _mark_levels(axes: Any, changes: Sequence[tuple[Mapping, Mapping]]) -> None:
    """Draws a dotted line at each change of level, and names as many levels as fit."""
    for index, (record, level) in enumerate(changes):
        axes.axvline(record["examples_seen"], color="#999999", linestyle=":", linewidth=0.8)
        if index % math.ceil(len(changes) / _MAX_LABELS) == 0:
            label = f"({level['length']}, {level['nesting']})"
            axes.text(record["examples_seen"], 103, label, fontsize=6.5, rotation=90, ha="center")


def series(records: Records, section: str, metric: str = "char_accuracy") -> tuple[list, list]:
    """Returns each check's examples seen, and one of its scores as a percentage."""
    return [r["examples_seen"] for r in records], [100 * r[section][metric] for r in records]


def marker(checks: Sized) -> str:
    """Returns a dot for a curve of so few checks that a line alone might not show."""
    return "." if len(checks) < 10 else ""


def frame(axes: Any) -> None:
    """Sets up axes for accuracy against examples."""
    axes.set(ylim=(0, 102), xlim=(0, None))
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(4))
    axes.grid(axis="y", color="#eeeeee")


@style.styled
def save_learning_curve(folder: RunFolder, titles: bool = True) -> Path:
    """Draws a run's validation scores as `learning_curve.png`, and returns its path."""
    config, records = folder.config(), folder.metrics()
    task = config.task
    source = Path(task.data).name or f"length {task.length}, nesting {task.nesting}"
    title = f"{task.name}, {source}: {config.curriculum.strategy}"
    levelled = _follows_level(config, records)
    caption = captions.describe(config, folder.dtypes())
    caption += " Coloured curves are on validation examples."
    if levelled:
        caption += " Dotted lines mark a new level (length, nesting)."
    figure, (axes,) = style.new_figure(title, caption, 1, (7.5, 3.4))
    plot = functools.partial(axes.plot, marker=marker(records))
    if levelled:
        split = {"train": "training"}.get(config.curriculum.level_split, "validation")
        label = f"teacher-forced, on {split}\nexamples at the level"
        plot(*series(records, "at_level"), c="#bbbbbb", lw=1, label=label)
    for (metric, name), colour in zip(METRICS.items(), style.COLOURS[3:0:-1], strict=True):
        plot(*series(records, "validation", metric), c=colour, label=f"{name},\nat the target")
    for name, colour in zip(config.eval.extras, itertools.cycle(style.COLOURS[4:])):
        scores = [100 * record["extra"][name]["char_accuracy"] for record in records]
        examples = [record["examples_seen"] for record in records]
        plot(examples, scores, "--", c=colour, label=f"teacher-forced, at {name}")
    _mark_levels(axes, _level_changes(config, records))
    frame(axes)
    axes.set(xlabel="training examples", ylabel="accuracy (%)")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)
    return style.save(figure, free_stem(folder.path / "learning_curve", ["png"]), ["png"], titles)


@style.styled
def by_cell(
    panels: Mapping[str, Mapping[str, Sequence[Entry]]],
    caption: str,
    columns: int,
    colours: style.Colours,
) -> Figure:
    """Draws a panel for each grid cell, with a curve for each run, coloured by its strategy."""
    title = "Validation character accuracy (%, teacher-forced) against training examples"
    caption += " A curve for each seed. Ticks mark level changes, where the strategy follows them."
    figure, grid = style.new_figure(title, caption, len(panels), (2.5, 1.8), columns, sharey=True)
    handles = {}
    for axes, (name, curves) in zip(grid, panels.items(), strict=True):
        for strategy, runs in curves.items():
            colour = colours.strategies[strategy]
            [handles[strategy]] = axes.plot([], [], color=colour, linewidth=1.1)
            for run in runs:
                records = run.folder.metrics()
                thinned = records[::-1][:: 1 + len(records) // _MAX_POINTS]
                curve = series(thinned, "validation")
                axes.plot(*curve, color=colour, linewidth=0.9, alpha=0.85, marker=marker(thinned))
                changes = [record for record, _ in _level_changes(run.config, records)]
                axes.plot(*series(changes, "validation"), "|", color=colour, markersize=7)
        axes.set_title(name, fontsize=8.5)
        frame(axes)
    for axes in grid[::columns]:
        axes.set_ylabel("validation (%)")
    for axes in grid[-columns:]:
        axes.set_xlabel("training examples")
    style.legend(figure, handles)
    return figure
