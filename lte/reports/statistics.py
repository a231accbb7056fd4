"""Intervals over seeds, and differences that are paired by seed."""

import collections
import dataclasses
import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from scipy.special import stdtrit

from lte.reports.results import Entry, by_strategy

Scores = dict[tuple[int, Hashable], float]  # A percentage for each seed and grid cell.


@dataclasses.dataclass(frozen=True)
class Points:
    """Percentages or percentage points, one for each seed, with Student's 95% interval."""

    values: Sequence[float] = ()

    @property
    def mean(self) -> float:
        return float(np.mean(self.values)) if self.values else math.nan

    @property
    def spread(self) -> float:
        """The standard deviation; NaN for fewer than two seeds."""
        return float(np.std(self.values, ddof=1)) if len(self.values) > 1 else math.nan

    @property
    def margin(self) -> float:
        """Half the interval's width; NaN for fewer than two seeds."""
        if (count := len(self.values)) < 2:
            return math.nan
        return float(stdtrit(count - 1, 0.975) * self.spread / math.sqrt(count))

    @property
    def low(self) -> float:
        return self.mean - self.margin

    @property
    def high(self) -> float:
        return self.mean + self.margin

    @property
    def is_sure(self) -> bool:
        """Whether the interval lies wholly on one side of zero."""
        return self.low > 0 or self.high < 0

    def bounds(self, top: float = 100) -> list[float] | None:
        """Returns the interval of a score from 0 to `top`; None for fewer than two seeds."""
        return [max(0, self.low), min(top, self.high)] if len(self.values) > 1 else None

    def as_score(self) -> str:
        """Words a score, such as `71.0% (58.3-83.7)`."""
        within = " ({:.1f}-{:.1f})".format(*bounds) if (bounds := self.bounds()) else ""
        return f"{self.mean:.1f}%{within}" if self.values else ""

    def __str__(self) -> str:
        """Words a difference, such as `+1.0 (-1.5 to +3.5)`."""
        within = f" ({self.low:+.1f} to {self.high:+.1f})" if len(self.values) > 1 else ""
        return f"{self.mean:+.1f}{within}" if self.values else ""

    def verdict(self, above: str = "better", below: str = "worse") -> str:
        """Says on which side of zero a difference's interval lies."""
        if len(self.values) == 1:
            return "one seed"
        if not self.is_sure:
            return "cannot tell"
        return above if self.mean > 0 else below


def scores(entries: Iterable[Entry], split: str, metric: str) -> Scores:
    """Returns the `test` or `validation` score of each finished run.

    The runs must differ only in their seeds and grid cells.
    """
    finished = ((entry, getattr(entry, split)) for entry in entries if entry.outcome == "finished")
    return {(entry.config.seed, entry.cell): 100 * own[metric] for entry, own in finished if own}


def less(ours: Scores, theirs: Scores) -> Scores:
    """Subtracts scores that have the same seed and grid cell."""
    return {run: ours[run] - theirs[run] for run in ours if run in theirs}


def complete(runs: Scores) -> Scores:
    """Keeps the grid cells of the seed that has the most, and the seeds that have all of those."""
    cells = collections.defaultdict(set)
    for seed, cell in runs:
        cells[seed].add(cell)
    most = max(cells.values(), key=len, default=set())
    return {(seed, cell): score for (seed, cell), score in runs.items() if cells[seed] == most}


def by_seed(runs: Scores) -> Points:
    """Averages each seed's scores. All the means are over the same grid cells."""
    seeds = collections.defaultdict(list)
    for (seed, _), score in complete(runs).items():
        seeds[seed].append(score)
    return Points([float(np.mean(seeds[seed])) for seed in sorted(seeds)])


def gains(entries: Sequence[Entry], metric: str, reference: str) -> dict[str, Scores]:
    """Returns each other strategy's test scores, less the reference strategy's."""
    tested = {name: scores(runs, "test", metric) for name, runs in by_strategy(entries).items()}
    theirs = tested.pop(reference, {})
    return {name: less(ours, theirs) for name, ours in tested.items()}
