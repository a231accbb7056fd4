"""Figures 4 and 6, from runs of the paper's own model, recipe and stopping rule."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from lte.config import override, resolve
from lte.reports.figures import captions, curves, style
from lte.reports.figures.heatmaps import Cell, heatmaps
from lte.reports.figures.paper import score_panels
from lte.reports.results import METRICS, Entry, group


def figure_4(grid: Sequence[Entry], redrawn: Sequence[Entry]) -> Iterator[tuple[str, Figure]]:
    """Draws the grid that ran without the redraw, beside the cells that ran with it."""
    caption = f"{captions.describe(grid[0].config)} One seed. The first two panels ran with "
    caption += "--noconfig.curriculum.redraw, which is nothing to baseline. "
    caption += "The third has the default, in which every number draws its own length."
    for metric, stem in (("char_accuracy", "figure4"), ("exact_match", "figure4_exact")):
        baseline, combined, floor = score_panels(grid, metric).items()
        not_run = dict.fromkeys(combined[1], Cell(absent="not run"))
        with_redraw = "combined, redrawn", not_run | {**score_panels(redrawn, metric)["combined"]}
        panels = dict([baseline, combined, with_redraw, floor])
        title = f"Figure 4 at the paper's size: test {METRICS[metric]}"
        yield stem, heatmaps(panels, title, caption)


def label(run: Entry) -> str:
    """Names a run's strategy, and says if each of its numbers drew its own length."""
    return run.config.curriculum.strategy + ", redrawn" * run.config.curriculum.redraw


@style.styled
def figure_6(runs: Sequence[Entry]) -> Figure:
    """Draws each strategy's way to its stopping rule on 9-digit sums, with and without redraw."""
    plain = resolve(override(runs[0].config, {"curriculum.redraw": False}))
    caption = f"{captions.describe(plain)} Each line is one run on validation data, and its dot is "
    caption += "the test. Combined with the redraw has three seeds, and the others have one."
    title = "Figure 6 at the paper's size: adding 9-digit numbers"
    figure, panels = style.new_figure(title, caption, 2, (4.6, 3))
    for axes, metric in zip(panels, ("char_accuracy", "exact_match"), strict=True):
        for name, seeds in group(runs, label).items():
            for run in seeds:
                checks, rule = run.folder.metrics(), run.config.curriculum
                steps, colour = [c["step"] for c in checks], style.STRATEGY_COLOURS[rule.strategy]
                dashes = "--" if rule.strategy in ("mix", "combined") and not rule.redraw else "-"
                scores = curves.series(checks, "validation", metric)[1]
                [line] = axes.plot(steps, scores, dashes, color=colour, linewidth=1.1)
                axes.plot(steps[-1], 100 * run.test[metric], "o", c=colour, mec="white", zorder=3)
            line.set_label(name)
        curves.frame(axes)
        axes.set(xlabel="step", ylabel=f"{METRICS[metric]} (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure
