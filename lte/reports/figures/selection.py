"""Validation accuracy against each key that a sweep tunes."""

import itertools
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from lte.reports.figures import style
from lte.reports.ranking import Variant

_MAX_LABELLED = 7  # Lines in a panel.


@style.styled
def against_keys(variants: Sequence[Variant], metric: str) -> Figure:
    """A panel for each key, with a line for each choice of the other keys. The best comes first."""
    keys = list(variants[0].settings)
    caption = "Lines are means, dots are seeds, and the star is the best."
    title = f"Validation {style.METRICS[metric]}, at the end of training"
    figure, grid = style.new_figure(
        title, caption, len(keys), (3.6, 3), min(3, len(keys)), sharey=True
    )
    for axes, key in zip(grid, keys, strict=True):
        values = sorted({v.settings[key] for v in variants}, key=lambda x: (str(type(x)), x))
        lines: dict[str, dict[int, list[float]]] = {}
        for variant in variants:
            others = (
                f"{k.rpartition('.')[2]}={v}" for k, v in variant.settings.items() if k != key
            )
            if scores := variant.scores("validation", metric):
                place = values.index(variant.settings[key])
                lines.setdefault(", ".join(others), {})[place] = scores
        for (label, line), colour in zip(lines.items(), itertools.cycle(style.COLOURS)):
            xs = sorted(line)
            axes.plot(xs, [np.mean(line[x]) for x in xs], color=colour, label=label)
            for x in xs:
                axes.plot([x] * len(line[x]), line[x], ".", color=colour, alpha=0.6)
        if best := variants[0].scores("validation", metric):
            axes.plot(values.index(variants[0].settings[key]), np.mean(best), "k*", markersize=11)
        axes.set_xticks(range(len(values)), map(str, values))
        axes.set(xlabel=key)
        if len(keys) > 1 and 0 < len(lines) <= _MAX_LABELLED:
            axes.legend(fontsize=7)
    grid[0].set_ylabel("validation accuracy (%)")
    return figure
