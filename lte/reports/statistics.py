"""Intervals over seeds, and differences that are paired by seed."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from lte.reports.results import Entry, by_strategy, group
from lte.reports.tables import Table

DIFFERENCE_HEADER = "seeds", "points", "95% interval", "verdict"


def margin(values: Sequence[float]) -> float:
    """Half the width of Student's 95% interval for the mean; NaN for fewer than two values."""
    if len(values) < 2:
        return math.nan
    return float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(len(values)))


def bounds(values: Sequence[float], top: float) -> list[float] | None:
    """Returns Student's 95% interval for a mean from 0 to `top`; None for fewer than two values."""
    mean, half = float(np.mean(values)), margin(values)
    return None if math.isnan(half) else [max(0, mean - half), min(top, mean + half)]


def over_reference(
    entry: Entry, entries: Sequence[Entry], metric: str, reference: str
) -> float | None:
    """Returns a run's test score, less the reference strategy's with the same task and seed."""
    finished = [other for other in entries if other.outcome == "finished"]
    for other in finished if entry.outcome == "finished" else ():
        paired = (other.config.task, other.config.seed) == (entry.config.task, entry.config.seed)
        if paired and other.config.curriculum.strategy == reference:
            return entry.test[metric] - other.test[metric]
    return None


def interval(gains: Sequence[float]) -> str:
    """Words the 95% interval of the mean of paired differences; empty for a single one."""
    mean, half = float(np.mean(gains)), margin(gains)
    return "" if math.isnan(half) else f"{mean - half:+.1f} to {mean + half:+.1f}"


def difference_cells(gains: Sequence[float]) -> list:
    """Words paired differences, one for each seed, as the cells under `DIFFERENCE_HEADER`."""
    mean, half = float(np.mean(gains)), margin(gains)
    verdict = "cannot tell" if not abs(mean) > half else "better" if mean > 0 else "worse"
    return [len(gains), f"{mean:+.1f}", interval(gains), verdict]


def differences(
    entries: Sequence[Entry], metric: str = "char_accuracy", reference: str = "baseline"
) -> Table:
    """Tabulates each strategy less the reference, paired by seed: by grid cell, and overall."""
    rows, cells = [], group(entries, lambda entry: entry.setting)
    for strategy in (name for name in by_strategy(entries) if name != reference):
        gains: dict[str, dict[int, float]] = {}
        for where, runs in cells.items():
            for run in by_strategy(runs).get(strategy, []):
                if (gain := over_reference(run, runs, metric, reference)) is not None:
                    gains.setdefault(where, {})[run.config.seed] = 100 * gain
        rows += [
            [strategy, where, *difference_cells(list(own.values()))] for where, own in gains.items()
        ]
        if len(gains) > 1:
            seeds = max(gains.values(), key=len).keys()
            whole = [own for own in gains.values() if own.keys() >= seeds]
            means = [float(np.mean([own[seed] for own in whole])) for seed in seeds]
            rows.append([strategy, f"mean of {len(whole)} grid cells", *difference_cells(means)])
    header = ["strategy", "where", *DIFFERENCE_HEADER]
    return Table(f"Paired differences from {reference} in test {metric}", header, rows)
