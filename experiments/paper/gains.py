"""Differences between two sets of runs, paired by seed, and the verdicts that follow from them."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from lte.reports.results import Entry, group
from lte.reports.statistics import Points

REPRODUCED, NOT_REPRODUCED = "reproduced", "not reproduced"
CANNOT_TELL = "cannot tell"
NEGLIGIBLE = 2.0  # Points.

Score = Callable[[Entry], float]


def gain(runs: Sequence[Entry], others: Sequence[Entry], score: Score) -> Points:
    """For each seed that both sides have, the mean score of its runs less that of the others."""
    ours, theirs = (group(side, lambda run: run.config.seed) for side in (runs, others))

    def mean(side: Sequence[Entry]) -> float:
        return 100 * float(np.mean([score(run) for run in side]))

    return Points(
        [mean(ours[seed]) - mean(theirs[seed]) for seed in sorted(ours) if seed in theirs]
    )


def always_ahead(gains: Collection[Points]) -> str:
    """Judges a claim that every one of these differences is above zero."""
    if any(gain.high < 0 for gain in gains):
        return NOT_REPRODUCED
    return REPRODUCED if all(gain.low > 0 for gain in gains) else CANNOT_TELL


def ahead_with_one_seed(gains: Collection[Points]) -> str:
    """Judges the same claim where there are no intervals, by the signs alone."""
    is_ahead = all(gain.mean > 0 for gain in gains)
    return f"{REPRODUCED}, with one seed" if is_ahead else CANNOT_TELL


def sometimes_behind(gains: Collection[Points]) -> str:
    """Judges a claim that at least one of these differences is below zero."""
    opposite = {REPRODUCED: NOT_REPRODUCED, NOT_REPRODUCED: REPRODUCED}
    return opposite.get(always_ahead(gains), CANNOT_TELL)


def no_difference(gains: Collection[Points]) -> str:
    """Judges a claim that all these differences are negligible."""
    if any(gain.is_sure for gain in gains):
        return NOT_REPRODUCED
    narrow = all(gain.low > -NEGLIGIBLE and gain.high < NEGLIGIBLE for gain in gains)
    return REPRODUCED if narrow else CANNOT_TELL
