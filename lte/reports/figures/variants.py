"""A sweep's variants in one picture: their learning curves, and their accuracy by length."""

import collections
import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from lte.reports.figures import curves, style
from lte.reports.figures.heatmaps import Cell
from lte.reports.figures.lines import lines
from lte.reports.ranking import Variant
from lte.reports.results import Entry, group

_MAX_PANELS = 12


def _scores_at_checks(entry: Entry, metric: str) -> dict[str, dict[int, tuple[int, float]]]:
    """For the target and each extra difficulty: by step, the examples seen and the score."""
    scores = collections.defaultdict[str, dict](dict)
    for line in entry.folder.metrics():
        for name, own in ({entry.setting: line["validation"]} | line.get("extra", {})).items():
            scores[name][line["step"]] = line["examples_seen"], 100 * own[metric]
    return scores


@style.styled
def overlaid_curves(variants: Sequence[Variant], metric: str) -> Figure:
    """Draws a panel for each difficulty, with each variant's mean curve and its seeds' range."""
    several = len({e.config.curriculum.strategy for v in variants for e in v.entries}) > 1
    panels = collections.defaultdict[str, dict](lambda: collections.defaultdict(list))
    for variant in variants:
        for entry in variant.entries:
            task, strategy = entry.config.task, entry.config.curriculum.strategy
            for name, curve in _scores_at_checks(entry, metric).items():
                title = (
                    name
                    if name == entry.setting
                    else f"{name}, trained to {task.length}x{task.nesting}"
                )
                panels[title + several * f"\n{strategy}"][variant.label].append(curve)
    count = max(1, min(len(panels), _MAX_PANELS))
    caption = "Lines are means over the seeds, as far as all have come, and bands are their range."
    if len(panels) > count:
        caption += f" These are the first {count} of {len(panels)} panels."
    title = f"Validation {style.METRICS[metric]} (%)"
    figure, grid = style.new_figure(title, caption, count, (3.2, 2.4), min(count, 3), sharey=True)
    colours = dict(zip(sorted(v.label for v in variants), itertools.cycle(style.COLOURS)))
    handles = {}
    for axes, (name, panel) in zip(grid, panels.items(), strict=False):
        for label, seeds in panel.items():
            if steps := sorted(set.intersection(*map(set, seeds))):
                examples, scores = np.array([[seed[step] for step in steps] for seed in seeds]).T
                x, look = examples.mean(axis=1), {"color": colours[label]}
                [handles[label]] = axes.plot(
                    x, scores.mean(axis=1), marker=curves.marker(x), **look
                )
                axes.fill_between(
                    x, scores.min(axis=1), scores.max(axis=1), alpha=0.2, lw=0, **look
                )
        axes.set(title=name, xlabel="training examples")
        curves.frame(axes)
    figure.legend(handles.values(), handles, loc="outside right center")
    return figure


def by_length(
    scores: Mapping[str, Sequence[Mapping[tuple[int, int], float]]], metric: str, caption: str
) -> Figure:
    """Draws test accuracy against length, with a panel for each nesting.

    Args:
      scores: For each line's label, each seed's accuracies by length and nesting.
      metric: What they measure.
      caption: What else a reader needs to know.
    """
    panels = collections.defaultdict[str, dict](lambda: collections.defaultdict(dict))
    for label, seeds in sorted(scores.items()):
        for length, nesting in sorted(
            {cell for seed in seeds for cell in seed}, key=lambda c: c[::-1]
        ):
            values = [100 * seed[length, nesting] for seed in seeds if (length, nesting) in seed]
            panels[f"nesting {nesting}"][label][length] = Cell(values)
    caption += " Mean ± standard deviation over the seeds."
    return lines(panels, None, f"Test {style.METRICS[metric]} by length", caption)


def extra_by_length(entries: Sequence[Entry], keys: Sequence[str], metric: str) -> Figure:
    """Draws `by_length` from each run's tests at its target and at `eval.extra`."""

    def scores(entry: Entry) -> dict[tuple[int, int], float]:
        extra = {cell: entry.extra[name] for name, cell in entry.config.eval.extras.items()}
        return {
            cell: own[metric]
            for cell, own in (extra | {entry.config.task.target: entry.test}).items()
        }

    groups = group(entries, lambda entry: entry.label(keys) or "the model")
    targets = sorted({"{}x{}".format(*entry.config.task.target) for entry in entries})
    by_label = {label: [scores(entry) for entry in own] for label, own in groups.items()}
    return by_length(by_label, metric, f"Trained up to length x nesting {', '.join(targets)}.")
