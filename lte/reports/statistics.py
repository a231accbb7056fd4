"""Intervals over seeds, and each strategy's paired difference from baseline."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from lte.reports.results import Entry, by_strategy, group
from lte.reports.tables import Table


def margin(values: Sequence[float]) -> float:
    """Half the width of Student's 95% interval for the mean; NaN for fewer than two values."""
    if len(values) < 2:
        return math.nan
    return float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(len(values)))


def over_baseline(entry: Entry, entries: Sequence[Entry], metric: str) -> float | None:
    """A run's test score, less that of the baseline run with the same task and seed."""
    finished = [other for other in entries if other.outcome == "finished"]
    for other in finished if entry.outcome == "finished" else ():
        paired = (other.config.task, other.config.seed) == (entry.config.task, entry.config.seed)
        if paired and other.config.curriculum.strategy == "baseline" and other.result:
            return (entry.result or {})["test"][metric] - other.result["test"][metric]
    return None


def interval(gains: Sequence[float]) -> str:
    """Words the 95% interval of the mean of paired differences; empty for a single one."""
    mean, half = float(np.mean(gains)), margin(gains)
    return "" if math.isnan(half) else f"{mean - half:+.1f} to {mean + half:+.1f}"


def _row(strategy: str, where: str, gains: Sequence[float]) -> list:
    mean, half = float(np.mean(gains)), margin(gains)
    verdict = "cannot tell" if not abs(mean) > half else "better" if mean > 0 else "worse"
    return [strategy, where, len(gains), f"{mean:+.1f}", interval(gains), verdict]


def differences(entries: Sequence[Entry], metric: str = "char_accuracy") -> Table:
    """Tabulates each strategy less baseline, by grid cell and over the grid, paired by seed."""
    rows, cells = [], group(entries, lambda entry: entry.setting)
    for strategy in (name for name in by_strategy(entries) if name != "baseline"):
        gains: dict[str, dict[int, float]] = {}
        for where, runs in cells.items():
            for run in by_strategy(runs).get(strategy, []):
                if (gain := over_baseline(run, runs, metric)) is not None:
                    gains.setdefault(where, {})[run.config.seed] = 100 * gain
        rows += [_row(strategy, where, list(own.values())) for where, own in gains.items()]
        if len(gains) > 1:
            seeds = max(gains.values(), key=len).keys()
            whole = [own for own in gains.values() if own.keys() >= seeds]
            means = [float(np.mean([own[seed] for own in whole])) for seed in seeds]
            rows.append(_row(strategy, f"mean of {len(whole)} grid cells", means))
    header = ["strategy", "where", "seeds", "points", "95% interval", "verdict"]
    return Table(f"Paired differences from baseline in test {metric}", header, rows)
