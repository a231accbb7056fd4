"""Compares a sweep's arms and strategies on test data, once each has been tuned."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lte.reports.outputs import COMPARISON_COLUMNS
from lte.reports.results import METRICS, Entry, by_strategy
from lte.reports.statistics import Points, Scores, by_seed, complete, less, scores
from lte.reports.tables import Table
from lte.reports.tuning import Arm
from lte.wording import counted

_MAX_NAMED = 6  # Arms in a sentence.


@dataclasses.dataclass(frozen=True)
class Row:
    """One arm under one strategy, with the settings that were chosen for it."""

    arm: Arm
    strategy: str
    tested: Scores
    gained: Scores  # Over the same arm under the reference strategy.
    runs: list[Entry]  # Those that are `tested`.

    @property
    def chosen(self) -> str:
        """Words its tuned settings, and marks those that are at the edge of their range."""
        return "; ".join(
            ", ".join(f"{key.partition('.')[2]}={own}" for key, own in one.winner.settings.items())
            + " (edge)" * bool(one.edges)
            for one in self.arm.choices
            if one.strategy == self.strategy and one.ranking
        )

    @property
    def where(self) -> str:
        cells = {run.cell: run.setting for run in self.runs}
        return counted(len(cells), "grid cell") if len(cells) > 1 else "".join(cells.values())

    @property
    def gain_in_words(self) -> str:
        """Words its gain, and counts the seeds of that if the reference strategy lacks some."""
        gain = by_seed(self.gained)
        has_fewer = 0 < len(self.gained) < len(self.tested)
        return f"{gain}, {counted(len(gain.values), 'seed')}" if has_fewer else str(gain)

    def costs(self) -> list[int | None]:
        """Returns the parameters, examples and seconds of one of its runs, on average."""
        results = [run.result for run in self.runs if run.result]
        columns: list[list] = [[run.parameters for run in self.runs]]
        columns += ([own[key] for own in results] for key in ("examples_seen", "seconds"))
        return [round(np.mean(own)) if own and None not in own else None for own in columns]


def _on_shared_cells(tested: Sequence[Scores]) -> list[Scores]:
    """Cuts each set of scores down to the grid cells that it has in common with the others."""
    cells = [frozenset(cell for _, cell in own) for own in tested]
    kinds = set(cells)
    shared = {own: own.intersection(*(other for other in kinds if other & own)) for own in kinds}
    return [
        complete({run: score for run, score in own.items() if run[1] in (shared[its] or its)})
        for own, its in zip(tested, cells, strict=True)
    ]


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The winners of every arm and strategy.

    Attributes:
      arms: In the order of the config.
      rows: By arm, and then by strategy.
      measure: What the scores are, in words.
      baseline: The strategy that the others are paired with.
      reference: The arm that the others are paired with.
    """

    arms: Sequence[Arm]
    rows: list[Row]
    measure: str
    baseline: str
    reference: Arm

    def against_reference(self) -> Iterator[tuple[Row, Points, Points]]:
        """Yields the other arms' rows, with their scores and their gains less the reference's."""
        theirs = {row.strategy: row for row in self.rows if row.arm is self.reference}
        for row in (row for row in self.rows if row.arm is not self.reference):
            other = theirs.get(row.strategy)
            if other and (ahead := less(row.tested, other.tested)):
                yield row, by_seed(ahead), by_seed(less(row.gained, other.gained))

    def table(self) -> Table:
        """Tabulates the arms by the strategies."""
        places = {row.where for row in self.rows if row.runs}
        rows = [
            [
                row.arm.label,
                row.strategy,
                row.chosen,
                *("" if cost is None else f"{cost:,}" for cost in row.costs()),
                row.where if len(places) > 1 else "",
                len(by_seed(row.tested).values),
                by_seed(row.tested).share,
                row.gain_in_words,
            ]
            for row in self.rows
        ]
        header = ["arm", "strategy", "chosen", "parameters", "examples", "seconds", "tested on"]
        header += ["seeds", "score", f"gain over {self.baseline}"]
        where = f", on {places.pop()}" if len(places) == 1 else ""
        title = f"Test {self.measure}{where}, with 95% intervals over seeds"
        return Table(title, header, rows).trimmed()

    def records(self) -> list[dict[str, Any]]:
        """Gives the table's rows as numbers. Scores and gains are fractions."""
        records = []
        for row in self.rows:
            score, gain = by_seed(row.tested), by_seed(row.gained)
            numbers = [
                score.mean,
                *(score.bounds() or [np.nan] * 2),
                gain.mean,
                gain.low,
                gain.high,
            ]
            cells: list = [row.arm.label, row.strategy, row.chosen, *row.costs(), row.where]
            cells += [len(score.values), len(gain.values), self.measure, self.baseline]
            cells += [None if np.isnan(number) else round(number / 100, 6) for number in numbers]
            records.append(dict(zip(COMPARISON_COLUMNS, cells, strict=True)))
        return records

    def between_arms(self) -> Table:
        """Tabulates how each arm differs from the reference, in its score and in its gain."""
        rows = [
            [row.arm.label, row.strategy, len(ahead.values), str(ahead), ahead.verdict()]
            + [str(more), more.verdict("larger", "smaller") if more.values else ""]
            for row, ahead, more in self.against_reference()
        ]
        header = ["arm", "strategy", "seeds", "score", "verdict", "gain", "verdict"]
        title = f"Each arm less {self.reference.label}, in points of test {self.measure}"
        return Table(f"{title}, paired by seed", header, rows).trimmed()

    def findings(self) -> Iterator[str]:
        """Says, for each strategy, what it gains and whether that depends on the arm."""
        contrasts = list(self.against_reference())
        for strategy in dict.fromkeys(row.strategy for row in self.rows if row.gained):
            rows = [row for row in self.rows if row.strategy == strategy and row.gained]
            gains = [(row.arm.label, by_seed(row.gained)) for row in rows[:_MAX_NAMED]]
            parts = [f"{own}{f' with {arm}' * bool(arm)}, {own.verdict()}" for arm, own in gains]
            text = f"{strategy} against {self.baseline}, in points: {'; '.join(parts)}."
            more = [(r, own) for r, _, own in contrasts if r.strategy == strategy and own.values]
            if sure := [(row, own) for row, own in more if own.low > 0 or own.high < 0]:
                row, own = max(sure, key=lambda pair: abs(pair[1].mean))
                text += f" The gain depends on the arm: it is {own.verdict('larger', 'smaller')} "
                text += f"with {row.arm.label} than with {self.reference.label}, by {own}."
            elif more:
                text += " These runs cannot tell whether the gain depends on the arm."
            yield text


def compare(arms: Sequence[Arm], metric: str, baseline: str, reference: Arm) -> Comparison:
    """Scores each arm's winners on test data, in the grid cells that they all have finished."""
    winners = [(arm, *own) for arm in arms for own in by_strategy(arm.winners).items()]
    tested = _on_shared_cells([scores(runs, "test", metric) for *_, runs in winners])
    both = list(zip(winners, tested, strict=True))
    floors = {arm.label: own for (arm, strategy, _), own in both if strategy == baseline}
    rows = []
    for (arm, strategy, runs), own in both:
        gained = {} if strategy == baseline else less(own, floors.get(arm.label, {}))
        counting = [run for run in runs if (run.config.seed, run.cell) in own]
        rows.append(Row(arm, strategy, own, gained, counting))
    return Comparison(arms, rows, METRICS[metric], baseline, reference)
