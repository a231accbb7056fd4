"""Prints what the redraw and the level rule do to each strategy, from the recorded controls."""

from collections.abc import Sequence

from experiments.draw import recorded
from experiments.gains import gain
from lte.reports.results import Entry, by_strategy, group
from lte.reports.tables import Table

_FAST = ("mastery", True)  # The rule and the redraw of the `:fast` recipe.


def _score(run: Entry) -> float:
    return run.validation["char_accuracy"]


def _ends_at_the_target(run: Entry) -> bool:
    return run.folder.metrics()[-1]["level"] == run.config.task.target._asdict()


def table(entries: Sequence[Entry]) -> Table:
    rows, strategies = [], by_strategy(entries)
    for strategy, own in strategies.items():
        protocols = group(own, lambda e: (e.config.curriculum.rule, e.config.curriculum.redraw))
        for (rule, redraw), runs in sorted(protocols.items()):
            scores = ", ".join(f"{100 * _score(run):.1f}" for run in runs)
            gains = [
                "" if others == runs else str(gain(runs, others, _score))
                for others in (strategies["baseline"], protocols[_FAST])
            ]
            arrived = sum(map(_ends_at_the_target, runs))
            rows.append([strategy, rule, redraw, scores, *gains, arrived])
    header = ["strategy", "rule", "redraw", "seeds", "less baseline", "less :fast's", "last level"]
    return Table("Validation characters (%), and paired gains with 95% intervals", header, rows)


if __name__ == "__main__":
    print(table(recorded("controls")).as_text())
