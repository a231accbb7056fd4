"""Figure 4 for `pushdown` beside the LSTM's, and how soon each of its runs solves its cell."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from lte.reports.figures import style
from lte.reports.figures.heatmaps import heatmaps
from lte.reports.figures.paper import score_panels
from lte.reports.results import Entry

SOLVED = 0.9  # Of whole answers, on validation data at the target.


def solved_at(run: Entry) -> int | None:
    """Returns the step at which a run first solved its cell, if it ever did."""
    checks = run.folder.metrics()
    return next((c["step"] for c in checks if c["validation"]["exact_match"] >= SOLVED), None)


def budget_left(run: Entry) -> float:
    """Returns the share of its steps that a run had left when it first solved its cell."""
    budget = run.config.train.max_steps
    return 1 - (solved_at(run) or budget) / budget


def draw(lstm: Sequence[Entry], pushdown: Sequence[Entry]) -> Iterator[tuple[str, Figure]]:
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
