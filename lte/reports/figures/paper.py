"""The paper's Figures 4 to 8, for runs that differ only in what those figures plot."""

import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from matplotlib.figure import Figure

from lte.reports.figures import captions, style
from lte.reports.figures.heatmaps import GUESS, LITERALS, Cell, Panel, heatmaps
from lte.reports.figures.lines import lines
from lte.reports.results import (
    METRICS,
    SCHEMES,
    Entry,
    by_strategy,
    figure_number,
    group,
)
from lte.reports.statistics import gains

_K = TypeVar("_K", bound=Hashable)
_SUFFIXES = {"char_accuracy": "", "exact_match": "_exact"}
Figures = Iterator[tuple[str, Figure]]


class Shared(NamedTuple):
    """What the figures of all arms in a report have in common."""

    colours: style.Colours
    reference: str = "baseline"  # The strategy that the others are paired with.
    arms: Sequence[Sequence[Entry]] = ()  # Their heatmaps are on one scale.


def _title(entries: Sequence[Entry], text: str) -> str:
    return f"{arm}. {text}" if (arm := entries[0].arm.name) else text


def _target(entry: Entry) -> tuple[int, int]:
    return entry.config.task.target


def _length(entry: Entry) -> int:
    return entry.config.task.length


def _score(metric: str, entry: Entry, early: bool = False) -> float | None:
    result = entry.milestone if early else entry.result
    return result["test"][metric] if result and entry.outcome == "finished" else None


def _why_absent(entry: Entry) -> str:
    return entry.outcome if entry.outcome in ("failed", "cut short") else "missing"


def _cells(
    entries: Sequence[Entry], key: Callable[[Entry], _K], value: Callable[[Entry], float | None]
) -> dict[_K, Cell]:
    """Groups runs by a key, and collects the percentages of each group's seeds."""
    return {
        where: Cell(
            [100 * score for score in map(value, seeds) if score is not None],
            len(seeds),
            min(map(_why_absent, seeds)),
        )
        for where, seeds in group(entries, key).items()
    }


def _floor(entries: Sequence[Entry], key: Callable[[Entry], _K], metric: str) -> dict[_K, Cell]:
    """Returns what a model gets without computing: by guessing a character, or copying a literal.

    Runs of one difficulty share a test set, so any one of them gives its floor.
    """
    shares = {
        key(entry): entry.constant_guess if metric == "char_accuracy" else entry.literal_answers
        for entry in entries
        if entry.result
    }
    return {where: Cell([100 * share]) for where, share in shares.items() if share is not None}


def score_panels(entries: Sequence[Entry], metric: str) -> dict[str, Panel]:
    """Returns Figure 4's panels: one for each strategy, and then the floor."""
    score = functools.partial(_score, metric)
    panels = {name: _cells(runs, _target, score) for name, runs in by_strategy(entries).items()}
    floor = GUESS if metric == "char_accuracy" else LITERALS
    return {**panels, floor: _floor(entries, _target, metric)}


def _gain_panels(entries: Sequence[Entry], metric: str, reference: str) -> dict[str, Panel]:
    """Returns Figure 5's panels: one for each strategy but the reference, if that has runs."""
    strategies, gained = by_strategy(entries), gains(entries, metric, reference)

    def gain(entry: Entry) -> float | None:
        points = gained[entry.strategy].get((entry.config.seed, entry.cell))
        return None if points is None else points / 100

    if not strategies.pop(reference, None):
        return {}
    return {name: _cells(runs, _target, gain) for name, runs in strategies.items()}


def _figures_4_and_5(
    entries: Sequence[Entry], metric: str, caption: str, shared: Shared
) -> Figures:
    name, reference = METRICS[metric], shared.reference
    title = _title(entries, f"Task: {entries[0].config.task.name}. Test {name}")
    others = [score_panels(arm, metric) for arm in shared.arms]
    panels = score_panels(entries, metric)
    yield "figure4", heatmaps(panels, title, caption + captions.notes(entries), beside=others)
    if panels := _gain_panels(entries, metric, reference):
        caption += captions.notes(entries, "95% interval, paired by seed,")
        caption += " Grey: cannot be told from zero, as with one seed."
        others = [_gain_panels(arm, metric, reference) for arm in shared.arms]
        title = _title(entries, f"Test {name}, minus {reference}")
        yield "figure5", heatmaps(panels, title, caption, signed=True, beside=others)


def _figure_6(entries: Sequence[Entry], metric: str, caption: str, shared: Shared) -> Figures:
    score = functools.partial(_score, metric)
    panel = {name: _cells(runs, _length, score) for name, runs in by_strategy(entries).items()}
    floor = _floor(entries, _length, metric) if metric == "char_accuracy" else None
    title = _title(entries, f"Addition: {METRICS[metric]}")
    caption += captions.notes(entries)
    yield "figure6", lines({"": panel}, floor, title, caption, shared.colours.strategies)


def _figures_7_and_8(
    entries: Sequence[Entry], metric: str, caption: str, shared: Shared
) -> Figures:
    floor = _floor(entries, _length, metric) if metric == "char_accuracy" else None
    caption += captions.notes(entries)
    moments = {"figure7": "at the end of training"}
    if (tests := entries[0].config.eval).has_milestone:
        amounts = captions.amounts(examples=tests.milestone_examples, steps=tests.milestone_steps)
        moments["figure8"] = f"after {' or '.join(amounts)}"
    present = {entry.scheme for entry in entries}
    schemes = [name for name in SCHEMES.values() if name in present]
    for figure, moment in moments.items():
        score = functools.partial(_score, metric, early=figure == "figure8")
        panels = {
            strategy: {
                scheme: _cells([run for run in runs if run.scheme == scheme], _length, score)
                for scheme in schemes
            }
            for strategy, runs in by_strategy(entries).items()
        }
        title = _title(entries, f"Memorization {moment}: {METRICS[metric]}")
        yield figure, lines(panels, floor, title, caption, style.SCHEME_COLOURS)


def paper_figures(entries: Sequence[Entry], caption: str, shared: Shared | None = None) -> Figures:
    """Draws each figure that suits the task, in the paper's measure and in exact match."""
    task = entries[0].config.task.name
    shared = shared or Shared(style.Colours.of(by_strategy(entries)))
    draws = {4: _figures_4_and_5, 6: _figure_6, 7: _figures_7_and_8}
    figures = {
        name + suffix: figure
        for metric, suffix in _SUFFIXES.items()
        for name, figure in draws[figure_number(task)](entries, metric, caption, shared)
    }
    return iter(sorted(figures.items()))
