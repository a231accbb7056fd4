"""The sections that each arm has in a sweep's report. They show only the runs that were chosen."""

from collections.abc import Mapping, Sequence

import numpy as np

from lte.reports.figures import captions, curves, shares
from lte.reports.figures.paper import Shared, paper_figures
from lte.reports.page import Page
from lte.reports.results import Entry, by_strategy, group
from lte.reports.statistics import by_seed, gains
from lte.reports.tables import Table
from lte.reports.tuning import TunedArm

MAX_CELLS = 28  # With curves and samples.
Seeds = Mapping[str, Sequence[Entry]]  # The runs of one grid cell, by strategy.


def _by_cell(runs: Sequence[Entry]) -> dict[str, Seeds]:
    """Groups runs by grid cell and then by strategy. Every cell lists every strategy."""
    none: dict[str, list[Entry]] = {strategy: [] for strategy in by_strategy(runs)}
    cells = group(runs, lambda run: run.cell_name)
    return {name: none | by_strategy(own) for name, own in cells.items()}


def gains_table(runs: Sequence[Entry], metric: str, reference: str) -> Table:
    """Tabulates each strategy less the reference in each grid cell, paired by seed."""
    rows = [
        [strategy, where, len(gain.values), str(gain), gain.verdict()]
        for where, cell in group(runs, lambda run: run.cell_name).items()
        for strategy, gained in gains(cell, metric, reference).items()
        if (gain := by_seed(gained)).values
    ]
    header = ["strategy", "where", "seeds", "points, with 95% interval", "verdict"]
    return Table(f"Paired differences from {reference} in test {metric}", header, rows)


def _samples(seeds: Sequence[Entry]) -> list[dict[str, str]]:
    """Returns the sample answers of the first seed, if that has finished."""
    result = seeds[0].result if seeds else None
    return result["test_details"]["samples"] if result else []


def _marked(sample: dict[str, str]) -> str:
    return f"{sample['prediction']} {'✓' if sample['prediction'] == sample['target'] else '✗'}"


def _samples_table(name: str, cell: Seeds) -> Table:
    """Tabulates each strategy's answers to the same few test programs."""
    answers = [_samples(seeds) for seeds in cell.values()]
    rows = [
        [
            sample["program"],
            sample["target"],
            *(_marked(samples[index]) if samples else "missing" for samples in answers),
        ]
        for index, sample in enumerate(next(filter(None, answers), []))
    ]
    return Table(name, ["program", "prints", *cell], rows)


def _add_curves_and_samples(
    page: Page, cells: dict[str, Seeds], caption: str, suffix: str, shared: Shared
) -> None:
    """Adds the learning curves, where the runs spent their examples, and sample answers."""
    if len(cells) > MAX_CELLS:
        page.text(f"For {MAX_CELLS} of the {len(cells)} grid cells, evenly spaced.")
        every = list(cells.items())
        cells = dict(every[i] for i in np.linspace(0, len(cells) - 1, MAX_CELLS, dtype=int))
    columns = 3 if len(cells) in (3, 6, 9) else min(4, len(cells))
    page.figure(curves.by_cell(cells, caption, columns, shared.colours), f"curves{suffix}")
    with_shares = {
        f"{name}: {strategy}": records
        for name, cell in cells.items()
        for strategy, seeds in cell.items()
        if seeds and curves.has_shares(records := seeds[0].folder.metrics())
    }
    if with_shares:
        figure = shares.over_time(with_shares, f"{caption} First seed only.", columns)
        page.figure(figure, f"shares{suffix}")
    for index, (name, cell) in enumerate(cells.items()):
        page.table(_samples_table(name, cell), folded=index > 0)


def add_arm_sections(page: Page, arm: TunedArm, suffix: str, shared: Shared) -> None:
    """Adds an arm's figures of the paper, its gains, its curves and its samples.

    The names of the figures' files end in `suffix`.
    """
    runs, caption = arm.winners, captions.describe_arm(arm)
    cells, whose = _by_cell(runs), f" ({arm.label})" if arm.label else ""
    is_one_number = len(cells) == 1 and len(by_strategy(runs)) == 1
    is_whole_sweep = not arm.label and len(runs) == len(arm.entries)
    if is_whole_sweep or not is_one_number:
        for name, figure in paper_figures(runs, caption, shared):
            if not name.endswith("_exact"):
                page.heading(f"Figure {name.removeprefix('figure')}{whose}")
            page.figure(figure, name + suffix)
    if (table := gains_table(runs, "char_accuracy", shared.reference)).rows:
        page.table(table, folded=len(cells) == 1)
        page.table(gains_table(runs, "exact_match", shared.reference), folded=True)
    page.heading(f"Learning curves and sample answers{whose}")
    _add_curves_and_samples(page, cells, caption, suffix, shared)
