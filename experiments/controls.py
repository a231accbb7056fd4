"""Prints what the redraw and the level rule do to each strategy, from the recorded controls."""

from collections.abc import Sequence

import numpy as np

from experiments.draw import recorded
from lte.reports.results import Entry, by_strategy, group
from lte.reports.statistics import margin
from lte.reports.tables import Table

_FAST = ("mastery", True)  # The rule and the redraw of the `:fast` recipe.


def _scores(runs: Sequence[Entry]) -> np.ndarray:
    by_seed = sorted(runs, key=lambda run: run.config.seed)
    return np.array([100 * run.validation["char_accuracy"] for run in by_seed])


def _gain(runs: Sequence[Entry], others: Sequence[Entry]) -> str:
    if runs == others:
        return ""
    gains = _scores(runs) - _scores(others)
    mean, half = gains.mean(), margin(gains.tolist())
    return f"{mean:+.1f} ({mean - half:+.1f} to {mean + half:+.1f})"


def _ends_at_the_target(run: Entry) -> bool:
    return run.folder.metrics()[-1]["level"] == run.config.task.target._asdict()


def table(entries: Sequence[Entry]) -> Table:
    rows, strategies = [], by_strategy(entries)
    for strategy, own in strategies.items():
        protocols = group(own, lambda e: (e.config.curriculum.rule, e.config.curriculum.redraw))
        for (rule, redraw), runs in sorted(protocols.items()):
            scores = ", ".join(f"{score:.1f}" for score in _scores(runs))
            gains = _gain(runs, strategies["baseline"]), _gain(runs, protocols[_FAST])
            arrived = sum(map(_ends_at_the_target, runs))
            rows.append([strategy, rule, redraw, scores, *gains, arrived])
    header = ["strategy", "rule", "redraw", "seeds", "less baseline", "less :fast's", "last level"]
    return Table("Validation characters (%), and paired gains with 95% intervals", header, rows)


if __name__ == "__main__":
    print(table(recorded("controls")).as_text())
