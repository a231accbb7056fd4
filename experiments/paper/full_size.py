"""Figures 4 and 6, from runs of the paper's own model, recipe and stopping rule."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from experiments.paper import learning_curves
from lte.config import override, resolve
from lte.reports.figures import captions, style
from lte.reports.figures.heatmaps import Cell, heatmaps
from lte.reports.figures.paper import score_panels
from lte.reports.results import METRICS, Entry, group

FLOORS = {
    "char_accuracy": "The last panel is the score of always writing the commonest character.",
    "exact_match": "The last panel is the most that copying a number from the program could get.",
}


def figure_4(grid: Sequence[Entry], redrawn: Sequence[Entry]) -> Iterator[tuple[str, Figure]]:
    """Draws the grid that ran without the redraw, beside the cells that ran with it."""
    caption = f"{captions.describe(grid[0].config)} One seed. The first two panels ran with "
    caption += "--noconfig.curriculum.redraw, which does not affect baseline. "
    caption += "The third has the default, in which every number draws its own length."
    for metric, stem in (("char_accuracy", "figure4"), ("exact_match", "figure4_exact")):
        baseline, combined, floor = score_panels(grid, metric).items()
        not_run = dict.fromkeys(combined[1], Cell(absent="not run"))
        with_redraw = "combined, redrawn", not_run | {**score_panels(redrawn, metric)["combined"]}
        panels = dict([baseline, combined, with_redraw, floor])
        title = f"Figure 4 at the paper's size: test {METRICS[metric]}"
        yield stem, heatmaps(panels, title, f"{caption} {FLOORS[metric]}")


def label(run: Entry) -> str:
    """Names a run's strategy, and says if each of its numbers drew its own length."""
    return f"{run.strategy}, redrawn" if run.config.curriculum.redraw else run.strategy


def figure_6(runs: Sequence[Entry]) -> Figure:
    """Draws each strategy's way to its stopping rule on 9-digit sums, with and without redraw."""
    plain = resolve(override(runs[0].config, {"curriculum.redraw": False}))
    caption = f"{captions.describe(plain)} Combined with the redraw has three seeds, and the "
    caption += "others have one."
    groups = group(runs, label)
    looks = {
        name: {
            "color": style.STRATEGY_COLOURS[run.strategy],
            "linestyle": "--" if f"{name}, redrawn" in groups else "-",
        }
        for name, (run, *_) in groups.items()
    }
    panels = [learning_curves.Panel("", groups, m) for m in ("char_accuracy", "exact_match")]
    title = "Figure 6 at the paper's size: adding 9-digit numbers"
    return learning_curves.draw(title, caption, panels, "step", looks)
