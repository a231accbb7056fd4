"""What each strategy gains with each arm."""

import textwrap

from matplotlib.figure import Figure

from lte.reports.comparison import Comparison, Row
from lte.reports.figures import style
from lte.reports.statistics import Points


def _caption(drawn: list[tuple[Row, Points]], other: str) -> str:
    caption = "Large marks are means with Student's 95% intervals, and small ones are seeds, "
    caption += f"each paired with the same seed of {other}."
    if any(len(gain.values) == 1 for _, gain in drawn):
        caption += " A hollow mark has one seed, and so no interval."
    if len(places := {row.tested_on for row, _ in drawn}) == 1:
        caption += f" Tested on {places.pop()}."
    if any(row.chosen for row, _ in drawn):
        caption += " Each arm and strategy was tuned on validation data."
    return caption


@style.styled
def gains(comparison: Comparison, colours: style.Colours) -> Figure | None:
    """Draws each gain over the baseline with its interval, grouped by arm.

    Without any such gain, it draws each arm's lead over the reference arm.
    """
    drawn = [(row, row.gain) for row in comparison.rows if row.gained]
    other = comparison.baseline
    if not drawn:
        drawn = [(contrast.row, contrast.score) for contrast in comparison.contrasts()]
        other = comparison.reference.label
    if not drawn:
        return None
    arms = list(dict.fromkeys(row.arm.label for row, _ in drawn))
    strategies = [name for name in colours.strategies if any(r.strategy == name for r, _ in drawn)]
    height = min(40, 0.7 + len(arms) * (0.3 + 0.2 * len(strategies)))
    title = f"Gain over {other} in test {comparison.measure}"
    caption = _caption(drawn, other)
    figure, (axes,) = style.new_figure(title, caption, 1, (6.5, height))
    handles = {}
    for row, gain in drawn:
        index, colour = strategies.index(row.strategy), colours.strategies[row.strategy]
        y = arms.index(row.arm.label) + 0.8 * (index + 0.5) / len(strategies) - 0.4
        axes.plot([gain.low, gain.high], [y, y], color=colour, linewidth=1.5)
        axes.plot(gain.values, [y] * len(gain.values), "|", color=colour, markersize=6)
        fill = colour if len(gain.values) > 1 else "white"
        axes.plot(gain.mean, y, "o", color=colour, markerfacecolor=fill, markersize=6.5)
        [handles[row.strategy]] = axes.plot([], [], "o-", color=colour)
    for index in range(0, len(arms), 2):
        axes.axhspan(index - 0.5, index + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    axes.axvline(0, color="black", linewidth=0.8, zorder=1.9)
    axes.set_yticks(range(len(arms)), [textwrap.fill(arm, 26) for arm in arms])
    axes.set(xlabel="percentage points", ylim=(len(arms) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", color="#e2e2e2")
    style.legend(figure, {name: handles[name] for name in strategies})
    return figure
