"""A sweep's arms in one picture: their learning curves, and their accuracy by length."""

import collections
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lte.reports.figures import curves, style
from lte.reports.figures.heatmaps import Cell
from lte.reports.figures.lines import lines
from lte.reports.results import METRICS, Entry

_MAX_PANELS = 18
Groups = Mapping[str, Sequence[Entry]]  # The runs of each arm, by its label.


def _scores_at_checks(entry: Entry, metric: str) -> dict[str, list[tuple[int, float]]]:
    """Returns each check's examples seen and score, at the target and each extra difficulty."""
    scores, target = collections.defaultdict(list), entry.cell_name
    for line in entry.folder.metrics():
        extra = {f"{target}\nscored at {at}": own for at, own in line.get("extra", {}).items()}
        for name, own in ({target: line["validation"]} | extra).items():
            scores[name].append((line["examples_seen"], 100 * own[metric]))
    return scores


def _draw_seeds(axes: Any, seeds: Sequence[Sequence[tuple[int, float]]], colour: str) -> Any:
    """Draws the seeds' mean and range, at the checks of the one that has seen the least."""
    examples = [seen for seen, _ in min(seeds, key=lambda seed: seed[-1][0])]
    scores = np.array([np.interp(examples, *np.transpose(seed)) for seed in seeds])
    axes.fill_between(examples, scores.min(0), scores.max(0), color=colour, alpha=0.2, lw=0)
    return axes.plot(examples, scores.mean(0), color=colour, marker=curves.marker(examples))[0]


@style.styled
def overlaid_curves(arms: Groups, metric: str, colours: style.Colours) -> Figure:
    """Draws mean curves with their seeds' range, in a panel for each difficulty.

    With several strategies, they are the lines, and each arm has panels of its own.
    """
    by_strategy = len(colours.strategies) > 1
    found = collections.defaultdict[str, dict](dict)
    for label, entries in arms.items():
        for entry in entries:
            column, line = (label, entry.strategy) if by_strategy else ("", label)
            for difficulty, curve in _scores_at_checks(entry, metric).items():
                found[difficulty].setdefault(column, {}).setdefault(line, []).append(curve)
    panels = [(arm, at, panel) for at, own in found.items() for arm, panel in own.items()]
    count = max(1, min(len(panels), _MAX_PANELS))
    caption = "Lines are means over the seeds, as far as all have come, and bands are their range."
    if len(panels) > count:
        caption += f" These are the first {count} of {len(panels)} panels."
    side_by_side = len(arms) if by_strategy and 1 < len(arms) <= 6 else 3
    columns = min(count, side_by_side * (6 // side_by_side if count > 9 else 1))
    title = f"Validation {METRICS[metric]} (%)"
    figure, grid = style.new_figure(title, caption, count, (2.9, 2.2), columns, sharey=True)
    handles = {}
    for axes, (arm, difficulty, panel) in zip(grid, panels, strict=False):
        for label, seeds in panel.items():
            colour = (colours.strategies if by_strategy else colours.arms)[label]
            handles[label] = _draw_seeds(axes, seeds, colour)
        name = f"{textwrap.fill(arm, 32)}\n{difficulty}".strip()
        axes.set(title=name, xlabel="training examples")
        curves.frame(axes)
    style.legend(figure, handles)
    return figure


def by_length(
    scores: Mapping[str, Sequence[Mapping[tuple[int, int], float]]],
    metric: str,
    caption: str,
    colours: Mapping[str, str] | None = None,
) -> Figure:
    """Draws test accuracy against length, with a panel for each nesting.

    Args:
      scores: For each line's label, each seed's accuracies by length and nesting.
      metric: What they measure.
      caption: What else a reader needs to know.
      colours: For each label. By default, they all differ.
    """
    panels = collections.defaultdict[str, dict](lambda: collections.defaultdict(dict))
    for label, seeds in scores.items():
        for nesting, length in sorted({cell[::-1] for seed in seeds for cell in seed}):
            values = [100 * seed[length, nesting] for seed in seeds if (length, nesting) in seed]
            panels[f"nesting {nesting}"][label][length] = Cell(values)
    caption += " Mean ± standard deviation over the seeds."
    colours = colours or style.Colours.of([], scores).arms
    return lines(panels, None, f"By length: test {METRICS[metric]}", caption, colours)


def _test_scores(entry: Entry, metric: str) -> dict[tuple[int, int], float]:
    """Returns a run's test score at its target and at each difficulty of `eval.extra`."""
    tests = {cell: entry.extra[name] for name, cell in entry.config.eval.extras.items()}
    tests[entry.config.task.target] = entry.test
    return {cell: test[metric] for cell, test in tests.items()}


def extra_by_length(arms: Groups, metric: str, colours: style.Colours) -> Figure | None:
    """Draws `by_length` from each run's tests at its target and at `eval.extra`, if it has any."""
    tested = [
        (arm, entry)
        for arm, entries in arms.items()
        for entry in entries
        if entry.extra and entry.outcome == "finished"
    ]
    if not tested:
        return None
    cells = dict.fromkeys(entry.cell_name for _, entry in tested)
    by_strategy = len(colours.strategies) > 1
    scores, line_colours = collections.defaultdict(list), {}
    for arm, entry in tested:
        strategy = entry.strategy if by_strategy else ""
        cell = entry.cell_name if len(cells) > 1 else ""
        label = ", ".join(filter(None, [arm, strategy, cell])) or "the model"
        scores[label].append(_test_scores(entry, metric))
        line_colours[label] = colours.strategies[strategy] if by_strategy else colours.arms[arm]
    return by_length(scores, metric, f"Trained on {'; '.join(cells)}.", line_colours)
