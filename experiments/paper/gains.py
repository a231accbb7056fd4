"""Differences between two sets of runs, paired by seed, and the verdicts that follow from them."""

import dataclasses
from collections.abc import Callable, Collection, Sequence

import numpy as np

from lte.reports.results import Entry, group
from lte.reports.statistics import margin

REPRODUCED, NOT_REPRODUCED = "reproduced", "not reproduced"
CANNOT_TELL = "cannot tell"
NEGLIGIBLE = 2.0  # Points.

Score = Callable[[Entry], float]


@dataclasses.dataclass(frozen=True)
class Gain:
    """Percentage points, one for each seed."""

    points: Sequence[float]

    @property
    def mean(self) -> float:
        return float(np.mean(self.points))

    @property
    def low(self) -> float:
        return self.mean - margin(self.points)

    @property
    def high(self) -> float:
        return self.mean + margin(self.points)

    def __str__(self) -> str:
        if len(self.points) == 1:
            return f"{self.mean:+.1f}"
        return f"{self.mean:+.1f} ({self.low:+.1f} to {self.high:+.1f})"


def gain(runs: Sequence[Entry], others: Sequence[Entry], score: Score) -> Gain:
    """For each seed that both sides have, the mean score of its runs less that of the others."""
    ours, theirs = (group(side, lambda run: run.config.seed) for side in (runs, others))

    def mean(side: Sequence[Entry]) -> float:
        return 100 * float(np.mean([score(run) for run in side]))

    return Gain([mean(ours[seed]) - mean(theirs[seed]) for seed in sorted(ours) if seed in theirs])


def always_ahead(gains: Collection[Gain]) -> str:
    """Judges a claim that every one of these differences is above zero."""
    if any(gain.high < 0 for gain in gains):
        return NOT_REPRODUCED
    return REPRODUCED if all(gain.low > 0 for gain in gains) else CANNOT_TELL


def ahead_with_one_seed(gains: Collection[Gain]) -> str:
    """Judges the same claim where there are no intervals, by the signs alone."""
    is_ahead = all(gain.mean > 0 for gain in gains)
    return f"{REPRODUCED}, with one seed" if is_ahead else CANNOT_TELL


def sometimes_behind(gains: Collection[Gain]) -> str:
    opposite = {REPRODUCED: NOT_REPRODUCED, NOT_REPRODUCED: REPRODUCED}
    return opposite.get(always_ahead(gains), CANNOT_TELL)


def no_difference(gains: Collection[Gain]) -> str:
    if any(gain.low > 0 or gain.high < 0 for gain in gains):
        return NOT_REPRODUCED
    narrow = all(gain.low > -NEGLIGIBLE and gain.high < NEGLIGIBLE for gain in gains)
    return REPRODUCED if narrow else CANNOT_TELL
