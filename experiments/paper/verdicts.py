"""Prints a verdict on each of the paper's comparisons, from the recorded runs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from experiments.paper import pushdown_grid
from experiments.paper.gains import (
    NOT_REPRODUCED,
    Score,
    ahead_with_one_seed,
    always_ahead,
    gain,
    no_difference,
    sometimes_behind,
)
from experiments.record import recorded
from lte.reports.results import SCHEMES, Entry, by_strategy, group
from lte.reports.statistics import Points
from lte.reports.tables import Table


class Claim(NamedTuple):
    text: str
    judge: Callable[[Collection[Points]], str]
    gains: dict[str, Points]
    is_full_size: bool = False  # Whether its runs have the paper's model and recipe.

    @property
    def verdict(self) -> str:
        verdict = self.judge(self.gains.values())
        is_doubtful = verdict == NOT_REPRODUCED and not self.is_full_size
        return f"{verdict} at this scale" if is_doubtful else verdict

    @property
    def tally(self) -> str:
        """Counts the differences that are above zero."""
        return f"{sum(gain.mean > 0 for gain in self.gains.values())} of {len(self.gains)}"


def _at_the_end(run: Entry) -> float:
    return run.test["char_accuracy"]


def _at_the_milestone(run: Entry) -> float:
    return (run.milestone or {})["test"]["char_accuracy"]


def on_programs(runs: Sequence[Entry], score: Score) -> Iterator[Claim]:
    """Yields the claims of Figures 4 and 5, for a grid of runs."""
    by_name = group(runs, lambda run: run.cell_name)
    cells = {name: by_strategy(own) for name, own in by_name.items()}
    grids = by_strategy(runs)

    def by_cell(strategy: str, *others: str) -> dict[str, Points]:
        return {
            f"{name}: {strategy} less {other}": gain(cell[strategy], cell[other], score)
            for other in others
            for name, cell in cells.items()
        }

    def on_average(strategy: str, *others: str) -> dict[str, Points]:
        return {f"{strategy} less {o}": gain(grids[strategy], grids[o], score) for o in others}

    ahead = always_ahead if len({run.config.seed for run in runs}) > 1 else ahead_with_one_seed
    plain, curricula = ("combined", "baseline"), ("combined", "naive", "mix")
    yield Claim("Combined beats baseline in every cell.", ahead, by_cell(*plain))
    yield Claim("Combined beats baseline on average.", ahead, on_average(*plain))
    if {"naive", "mix"} <= grids.keys():
        naive, text = by_cell("naive", "baseline"), "Combined beats the other curricula"
        yield Claim("Naive is sometimes worse than baseline.", sometimes_behind, naive)
        yield Claim(f"{text} in every cell.", ahead, by_cell(*curricula))
        yield Claim(f"{text} on average.", ahead, on_average(*curricula))


def _addition(runs: Sequence[Entry]) -> Iterator[Claim]:
    """The paper's reading of combined has the redraw."""
    redrawn = [run for run in by_strategy(runs)["combined"] if run.config.curriculum.redraw]
    gains = {"combined less 99%": Points([100 * _at_the_end(run) - 99 for run in redrawn])}
    yield Claim("Combined adds 9-digit numbers at 99%.", always_ahead, gains)


def _schemes(runs: Sequence[Entry], score: Score) -> dict[str, Points]:
    schemes = group(runs, lambda run: run.scheme)
    *others, both = SCHEMES.values()
    return {f"{both} less {name}": gain(schemes[both], schemes[name], score) for name in others}


def _strategies(runs: Sequence[Entry], score: Score) -> dict[str, Points]:
    strategies = by_strategy(runs)
    return {
        f"{name} less {other}": gain(strategies[name], strategies[other], score)
        for name in ("mix", "combined")
        for other in ("baseline", "naive")
    }


def _memorization(runs: Sequence[Entry]) -> Iterator[Claim]:
    """A scheme's score is its mean over the strategies, and a strategy's over the schemes."""
    schemes, strategies = _schemes(runs, _at_the_end), _strategies(runs, _at_the_end)
    yield Claim("Reversed and doubled input is best.", always_ahead, schemes)
    yield Claim("Mix and combined beat naive and baseline.", always_ahead, strategies)
    early = _schemes(runs, _at_the_milestone) | _strategies(runs, _at_the_milestone)
    yield Claim("Both hold when training stops early.", always_ahead, early)


def _scrambling(runs: Sequence[Entry]) -> Iterator[Claim]:
    scrambled = group(runs, lambda run: run.config.task.scramble)
    gains = {"scrambled less plain": gain(scrambled[True], scrambled[False], _at_the_end)}
    yield Claim("Scrambling the characters changes nothing.", no_difference, gains)


def claims() -> list[Claim]:
    """Judges each claim by runs at the paper's size if there are any, and else by small ones."""
    small = [
        *on_programs(recorded("grid"), _at_the_end),
        *_memorization(recorded("paper_memorization")),
        *_scrambling(recorded("scramble")),
    ]
    full_size = [
        *on_programs(recorded("paper_grid"), _at_the_end),
        *_addition(recorded("paper_addition")),
    ]
    by_text = {claim.text: claim for claim in small}
    by_text |= {claim.text: claim._replace(is_full_size=True) for claim in full_size}
    return list(by_text.values())


def pushdown_claims() -> dict[str, list[Claim]]:
    """Judges Figures 4 and 5 again for `pushdown`, by three scores, in the cells that have seeds.

    The last score still tells the strategies apart if all of them reach the ceiling.
    """
    scores: dict[str, Score] = {
        "test characters": _at_the_end,
        "whole answers": lambda run: run.test["exact_match"],
        "budget left once solved": pushdown_grid.budget_left,
    }
    seeded = pushdown_grid.in_cells_with_seeds(recorded("pushdown_grid"))
    return {name: list(on_programs(seeded, score)) for name, score in scores.items()}


def show(judged: Iterable[Claim], score: str) -> None:
    """Prints each claim's verdict, and the intervals behind it."""
    header = ["comparison", f"points of {score}, with 95% interval"]
    for claim in judged:
        title = f"{claim.text} Verdict: {claim.verdict}. Above zero: {claim.tally}."
        print(Table(title, header, list(claim.gains.items())).as_text(), end="\n\n")


if __name__ == "__main__":
    show(claims(), "test characters")
    for name, judged in pushdown_claims().items():
        show(judged, f"pushdown's {name}")
