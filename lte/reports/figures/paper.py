"""The paper's Figures 4 to 8, for runs that differ only in what those figures plot."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from matplotlib.figure import Figure

from lte.config import RunConfig
from lte.reports.figures import style
from lte.reports.figures.heatmaps import GUESS, LITERALS, Cell, Panel, heatmaps
from lte.reports.figures.lines import lines
from lte.reports.results import (
    METRICS,
    SCHEMES,
    Entry,
    by_strategy,
    constant_guess,
    figure_number,
    group,
    literal_answers,
    scheme,
)
from lte.reports.statistics import gains
from lte.tasks import stored_task

_K = TypeVar("_K", bound=Hashable)
_SUFFIXES = {"char_accuracy": "", "exact_match": "_exact"}
_ABSENT = {"failed": "failed", "cut short": "cut short"}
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


def _cells(
    entries: Sequence[Entry], key: Callable[[Entry], _K], value: Callable[[Entry], float | None]
) -> dict[_K, Cell]:
    return {
        where: Cell(
            [100 * score for score in map(value, seeds) if score is not None],
            len(seeds),
            min(_ABSENT.get(entry.outcome, "missing") for entry in seeds),
        )
        for where, seeds in group(entries, key).items()
    }


def _floor(entries: Sequence[Entry], key: Callable[[Entry], _K]) -> dict[_K, Cell]:
    """Runs of one difficulty share a test set, so any one of them gives its floor."""
    return {key(e): Cell([100 * constant_guess(e.result)]) for e in entries if e.result}


def score_panels(entries: Sequence[Entry], metric: str) -> dict[str, Panel]:
    """Returns Figure 4's panels: one for each strategy, and then the floor."""
    score = functools.partial(_score, metric)
    panels = {name: _cells(runs, _target, score) for name, runs in by_strategy(entries).items()}
    if metric == "char_accuracy":
        return {**panels, GUESS: _floor(entries, _target)}
    shares = {_target(entry): literal_answers(entry) for entry in entries if entry.result}
    floor = {at: Cell([100 * own]) for at, own in shares.items() if own is not None}
    return {**panels, LITERALS: floor}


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
    yield "figure4", heatmaps(score_panels(entries, metric), title, caption, beside=others)
    if panels := _gain_panels(entries, metric, reference):
        caption = caption.replace("± standard deviation", "± 95% interval, paired by seed,")
        caption += " Grey: cannot be told from zero, as with one seed."
        others = [_gain_panels(arm, metric, reference) for arm in shared.arms]
        title = _title(entries, f"Test {name}, minus {reference}")
        yield "figure5", heatmaps(panels, title, caption, signed=True, beside=others)


def _figure_6(entries: Sequence[Entry], metric: str, caption: str, shared: Shared) -> Figures:
    score = functools.partial(_score, metric)
    panel = {name: _cells(runs, _length, score) for name, runs in by_strategy(entries).items()}
    floor = _floor(entries, _length) if metric == "char_accuracy" else None
    title = _title(entries, f"Addition: {METRICS[metric]}")
    yield "figure6", lines({"": panel}, floor, title, caption, shared.colours.strategies)


def _figures_7_and_8(
    entries: Sequence[Entry], metric: str, caption: str, shared: Shared
) -> Figures:
    floor = _floor(entries, _length) if metric == "char_accuracy" else None
    moments = {"figure7": "at the end of training"}
    if (tests := entries[0].config.eval).has_milestone:
        amounts = style.amounts(examples=tests.milestone_examples, steps=tests.milestone_steps)
        moments["figure8"] = f"after {' or '.join(amounts)}"
    schemes = [name for name in SCHEMES.values() if name in set(map(scheme, entries))]
    for figure, moment in moments.items():
        score = functools.partial(_score, metric, early=figure == "figure8")
        panels = {
            strategy: {s: _cells(group(runs, scheme).get(s, []), _length, score) for s in schemes}
            for strategy, runs in by_strategy(entries).items()
        }
        title = _title(entries, f"Memorization {moment}: {METRICS[metric]}")
        yield figure, lines(panels, floor, title, caption, style.SCHEME_COLOURS)


def _scale_note(config: RunConfig) -> str:
    """What the paper ran, unless that is what these runs are."""
    paper = RunConfig()
    model = dataclasses.replace(config.model, dtype=paper.model.dtype)
    faithful = model == paper.model and config.train.optimizer == paper.train.optimizer
    if faithful or not (original := stored_task(config.task.name).paper):
        return ""
    smaller = config.model.hidden_size < paper.model.hidden_size
    return (
        f" {'Scaled down: the' if smaller else 'The'} paper trains 2 × 400 cells with SGD "
        f"{original.scale}."
    )


def _seed_note(entries: Sequence[Entry]) -> str:
    cells = group(entries, lambda entry: (entry.cell, entry.strategy))
    counts = {len(seeds) for seeds in cells.values()}
    if counts == {1}:
        return " One seed."
    if len(counts) == 1:
        return f" Mean ± standard deviation of {max(counts)} seeds."
    return f" Mean ± standard deviation of up to {max(counts)} seeds; one seed where there is no ±."


def paper_figures(entries: Sequence[Entry], caption: str, shared: Shared | None = None) -> Figures:
    """Each figure that suits the task, by name, in the paper's measure and in exact match."""
    task = entries[0].config.task.name
    shared = shared or Shared(style.Colours.of(by_strategy(entries)))
    draws = {4: _figures_4_and_5, 6: _figure_6, 7: _figures_7_and_8}
    caption += _seed_note(entries) + _scale_note(entries[0].config)
    figures = {
        name + suffix: figure
        for metric, suffix in _SUFFIXES.items()
        for name, figure in draws[figure_number(task)](entries, metric, caption, shared)
    }
    return iter(sorted(figures.items()))
