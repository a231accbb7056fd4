"""Figure 4 for `pushdown` beside the LSTM's, and the verdicts on the paper's claims for it.

python -m experiments.pushdown_grid
"""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

import lte
from experiments import draw, verdicts
from experiments.gains import Score
from experiments.studies import STUDIES
from lte.commands import launcher
from lte.errors import UserError
from lte.reports.figures import style
from lte.reports.figures.heatmaps import heatmaps
from lte.reports.figures.paper import score_panels
from lte.reports.results import Entry, group
from lte.sweeps.plan import make_plan

SOLVED = 0.9  # Of whole answers, on validation data at the target.


def solved_at(run: Entry) -> int | None:
    """Returns the step at which a run first solved its cell, if it ever did."""
    checks = run.folder.metrics()
    return next((c["step"] for c in checks if c["validation"]["exact_match"] >= SOLVED), None)


def budget_left(run: Entry) -> float:
    """Returns the share of its steps that a run had left when it first solved its cell."""
    budget = run.config.train.max_steps
    return 1 - (solved_at(run) or budget) / budget


# The last still tells the strategies apart if all of them reach the ceiling.
SCORES: dict[str, Score] = {
    "characters": lambda run: run.test["char_accuracy"],
    "whole answers": lambda run: run.test["exact_match"],
    "budget left once solved": budget_left,
}


def claims(runs: Sequence[Entry]) -> dict[str, list[verdicts.Claim]]:
    """Judges the claims by each score, in the cells that have several seeds."""
    cells = group(runs, lambda run: run.config.task.target).values()
    seeded = [run for own in cells if len({run.config.seed for run in own}) > 1 for run in own]
    return {name: list(verdicts.on_programs(seeded, score)) for name, score in SCORES.items()}


def figures(lstm: Sequence[Entry], pushdown: Sequence[Entry]) -> Iterator[tuple[str, Figure]]:
    """Draws both networks' grids on one scale, for characters and for whole answers."""
    grids = {"LSTM": lstm, "pushdown": pushdown}
    caption = f"Above: {style.describe(lstm[0].config)} Below: {style.describe(pushdown[0].config)}"
    caption += " Mean ± standard deviation of three seeds; one seed where there is no ±."
    for metric, stem in (("char_accuracy", "both_grids"), ("exact_match", "both_grids_exact")):
        panels = {
            f"{network}: {name}": panel
            for network, runs in grids.items()
            for name, panel in score_panels(runs, metric).items()
        }
        yield stem, heatmaps(panels, f"Test {style.METRICS[metric]}", caption, rows=2)


def main(argv: list[str]) -> None:
    runs = draw.recorded("pushdown_grid")
    plans = (make_plan(lte.load_config(*sweep)) for sweep in STUDIES["pushdown_grid"])
    if missing := sum(len(plan.jobs) for plan in plans) - len(runs):
        raise UserError(f"{missing} runs to go: python -m experiments.reproduce pushdown_grid")
    for name, own in claims(runs).items():
        verdicts.show(own, name)
    for stem, figure in figures(draw.recorded("grid"), runs):
        draw.save(figure, draw.FIGURES / stem)


if __name__ == "__main__":
    launcher.run(main, lambda: None)
