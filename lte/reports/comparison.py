"""Compares a sweep's arms and strategies on test data, once each has been tuned."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lte.errors import unknown
from lte.reports.results import METRICS, Entry, by_strategy
from lte.reports.statistics import Points, Scores, by_seed, complete, less, scores
from lte.reports.tables import Table
from lte.reports.tuning import TunedArm, tuned_arms
from lte.wording import counted

_MAX_NAMED = 6  # Arms in a sentence.


def _fraction(points: float) -> float | None:
    return None if np.isnan(points) else round(points / 100, 6)


def _mean_count(counts: Sequence[Any]) -> int | None:
    return round(np.mean(counts)) if counts and None not in counts else None


@dataclasses.dataclass(frozen=True)
class Row:
    """One arm under one strategy, with the settings that were chosen for it."""

    arm: TunedArm
    strategy: str
    tested: Scores
    gained: Scores  # Over the same arm under the baseline strategy.
    runs: list[Entry]  # Those that are `tested`.

    @property
    def score(self) -> Points:
        return by_seed(self.tested)

    @property
    def gain(self) -> Points:
        return by_seed(self.gained)

    @property
    def chosen(self) -> str:
        """Words its tuned settings, and marks those that are at the edge of their range."""
        texts = []
        for choice in self.arm.choices:
            if choice.strategy == self.strategy and choice.ranking:
                settings = choice.winner.settings.items()
                text = ", ".join(f"{key.partition('.')[2]}={value}" for key, value in settings)
                texts.append(f"{text} (edge)" if choice.edges else text)
        return "; ".join(texts)

    @property
    def tested_on(self) -> str:
        """Names its one grid cell, or the file that it was tested on, or counts several cells."""
        cells = {run.cell: Path(run.config.task.data).name or run.cell_name for run in self.runs}
        return counted(len(cells), "grid cell") if len(cells) > 1 else "".join(cells.values())

    @property
    def gain_in_words(self) -> str:
        """Words its gain, and counts the seeds of that if the baseline strategy lacks some."""
        if 0 < len(self.gained) < len(self.tested):
            return f"{self.gain}, {counted(len(self.gain.values), 'seed')}"
        return str(self.gain)

    def costs(self) -> dict[str, int | None]:
        """Returns the parameters, examples and seconds of one of its runs, on average."""
        results = [run.result for run in self.runs if run.result]
        return {
            "parameters": _mean_count([run.parameters for run in self.runs]),
            "examples_seen": _mean_count([result["examples_seen"] for result in results]),
            "seconds": _mean_count([result["seconds"] for result in results]),
        }


class Contrast(NamedTuple):
    """How a row differs from the reference arm under the same strategy, paired by seed."""

    row: Row
    score: Points
    gain: Points


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The winners of every arm and strategy.

    Attributes:
      arms: In the order in which the sweep got them.
      rows: By arm, and then by strategy.
      metric: What the scores are, as a key of `METRICS`.
      baseline: The strategy that the others are paired with.
      reference: The arm that the others are paired with.
    """

    arms: Sequence[TunedArm]
    rows: list[Row]
    metric: str
    baseline: str
    reference: TunedArm

    @property
    def measure(self) -> str:
        """The metric, in words."""
        return METRICS[self.metric]

    def contrasts(self) -> Iterator[Contrast]:
        """Yields a contrast for each row of another arm that shares a test with the reference."""
        theirs = {row.strategy: row for row in self.rows if row.arm is self.reference}
        for row in self.rows:
            other = theirs.get(row.strategy)
            if other and other is not row and (ahead := less(row.tested, other.tested)):
                yield Contrast(row, by_seed(ahead), by_seed(less(row.gained, other.gained)))

    def table(self) -> Table:
        """Tabulates the arms by the strategies."""
        places = {row.tested_on for row in self.rows if row.runs}
        rows = [
            [
                row.arm.label,
                row.strategy,
                row.chosen,
                *("" if cost is None else f"{cost:,}" for cost in row.costs().values()),
                row.tested_on if len(places) > 1 else "",
                len(row.score.values),
                row.score.as_score(),
                row.gain_in_words,
            ]
            for row in self.rows
        ]
        header = ["arm", "strategy", "chosen", "parameters", "examples", "seconds", "tested on"]
        header += ["seeds", "score", f"gain over {self.baseline}"]
        where = f", on {places.pop()}" if len(places) == 1 else ""
        title = f"Test {self.measure}{where}, with 95% intervals over seeds"
        return Table(title, header, rows).trimmed()

    def record(self, row: Row) -> dict[str, Any]:
        """Gives a row as a line of `comparison.csv`. Scores and gains are fractions."""
        score, gain = row.score, row.gain
        low, high = score.bounds() or (np.nan, np.nan)
        return {
            "arm": row.arm.label,
            "strategy": row.strategy,
            "chosen": row.chosen,
            **row.costs(),
            "tested_on": row.tested_on,
            "seeds": len(score.values),
            "paired_seeds": len(gain.values),
            "measure": self.measure,
            "reference": self.baseline,
            "score": _fraction(score.mean),
            "score_low": _fraction(low),
            "score_high": _fraction(high),
            "gain": _fraction(gain.mean),
            "gain_low": _fraction(gain.low),
            "gain_high": _fraction(gain.high),
        }

    def between_arms(self) -> Table:
        """Tabulates how each arm differs from the reference, in its score and in its gain."""
        rows = [
            [row.arm.label, row.strategy, len(score.values), str(score), score.verdict()]
            + [str(gain), gain.verdict("larger", "smaller") if gain.values else ""]
            for row, score, gain in self.contrasts()
        ]
        header = ["arm", "strategy", "seeds", "score", "verdict", "gain", "verdict"]
        title = f"Each arm less {self.reference.label}, in points of test {self.measure}"
        return Table(f"{title}, paired by seed", header, rows).trimmed()

    def findings(self) -> Iterator[str]:
        """Says, for each strategy, what it gains and whether that depends on the arm."""
        for strategy in dict.fromkeys(row.strategy for row in self.rows if row.gained):
            yield " ".join(filter(None, [self._gains(strategy), self._dependence(strategy)]))

    def _gains(self, strategy: str) -> str:
        """Says what a strategy gains with each of the first arms."""
        rows = [row for row in self.rows if row.strategy == strategy and row.gained]
        parts = []
        for row in rows[:_MAX_NAMED]:
            with_arm = f" with {row.arm.label}" if row.arm.label else ""
            parts.append(f"{row.gain}{with_arm}, {row.gain.verdict()}")
        return f"{strategy} against {self.baseline}, in points: {'; '.join(parts)}."

    def _dependence(self, strategy: str) -> str:
        """Says whether a strategy's gain depends on the arm, if any two arms can be paired."""
        paired = [c for c in self.contrasts() if c.row.strategy == strategy and c.gain.values]
        if not paired:
            return ""
        if not (sure := [contrast for contrast in paired if contrast.gain.is_sure]):
            return "These runs cannot tell whether the gain depends on the arm."
        row, _, gain = max(sure, key=lambda contrast: abs(contrast.gain.mean))
        return (
            f"The gain depends on the arm: it is {gain.verdict('larger', 'smaller')} "
            f"with {row.arm.label} than with {self.reference.label}, by {gain}."
        )


def _on_shared_cells(tested: Sequence[Scores]) -> list[Scores]:
    """Cuts each set of scores down to the grid cells that it has in common with the others.

    Sets that were asked wholly other questions do not count. If the rest have no cell in common, a
    set keeps all of its own.
    """
    grids = [frozenset(cell for _, cell in runs) for runs in tested]
    distinct = set(grids)
    kept = {
        grid: grid.intersection(*(other for other in distinct if other & grid)) or grid
        for grid in distinct
    }
    return [
        complete(
            {(seed, cell): score for (seed, cell), score in runs.items() if cell in kept[grid]}
        )
        for runs, grid in zip(tested, grids, strict=True)
    ]


def _rows(arms: Sequence[TunedArm], metric: str, baseline: str) -> Iterator[Row]:
    """Scores each arm's winners on test data, in the grid cells that they all have finished."""
    winners = {
        (arm.label, strategy): runs
        for arm in arms
        for strategy, runs in by_strategy(arm.winners).items()
    }
    shared = _on_shared_cells([scores(runs, "test", metric) for runs in winners.values()])
    tested = dict(zip(winners, shared, strict=True))
    for arm in arms:
        for strategy, runs in by_strategy(arm.winners).items():
            ours, theirs = tested[arm.label, strategy], tested.get((arm.label, baseline), {})
            gained = {} if strategy == baseline else less(ours, theirs)
            scored = [run for run in runs if (run.config.seed, run.cell) in ours]
            yield Row(arm, strategy, ours, gained, scored)


def compare_arms(entries: Sequence[Entry], metric: str, reference: str | None = None) -> Comparison:
    """Tunes the arms and compares them. `reference` names a strategy or an arm to pair with."""
    arms, strategies = tuned_arms(entries, metric), list(by_strategy(entries))
    named = [arm for arm in arms if reference and arm.is_named(reference)]
    if reference and not named and reference not in strategies:
        raise unknown("reference", reference, [*strategies, *(a.label for a in arms if a.label)])
    baseline = reference if reference and reference in strategies else strategies[0]
    return Comparison(
        arms, list(_rows(arms, metric, baseline)), metric, baseline, (named or arms)[0]
    )
