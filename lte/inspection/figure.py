"""Draws an inspection: panels above one another, all along the text."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from lte.inspection.recording import Recording
from lte.inspection.values import is_attention, most_varying, worth_seeing
from lte.reports.figures import style

_UNITS = 10  # Rows in a panel of cells.
_WIDTHS, _CHAR_INCHES = (5.0, 14.0), 0.1  # Of the panels, and what a character would like.
_LEAST_POINTS = 3.5  # Characters that would be smaller give way to their indices.
_READ, _WRITTEN, _WRONG = "#555555", style.COLOURS[3], style.COLOURS[5]


def _label(axis: Axis, inspection: Recording, start: int, inches: float) -> None:
    """Puts the characters from `start` along an axis that is so long, if they would be legible."""
    text = inspection.text.replace("\n", "↵")
    points = min(8, 72 * inches / (len(text) - start) * (1.5 if start == 0 else 1.1))
    if points < _LEAST_POINTS:
        return
    axis.set_ticks(range(start, len(text)), list(text[start:]), family="monospace", size=points)
    axis.set_tick_params(length=0)
    for index, label in enumerate(axis.get_ticklabels(), start):
        label.set_color(_WRITTEN if index >= inspection.written_from else _READ)
        if index == inspection.first_wrong:
            label.set(color=_WRONG, weight="bold")


def _draw_units(axes: Axes, array: np.ndarray) -> None:
    array_TU = array.reshape(len(array), -1)
    units = most_varying(array_TU, _UNITS)
    shown_UT = array_TU[:, units].T
    top = float(np.quantile(np.abs(np.nan_to_num(shown_UT)), 0.98)) or 1
    colours = ("RdBu_r", -top) if shown_UT.min() < 0 else ("Reds", 0)
    image = axes.imshow(shown_UT, colours[0], vmin=colours[1], vmax=top, aspect="auto")
    axes.set_yticks(range(len(units)), map(str, units), size=6)
    axes.set_ylabel("unit")
    axes.figure.colorbar(image, pad=0.01, aspect=8)


def _draw_attention(axes: Axes, weights_QNK: np.ndarray, start: int) -> None:
    """A written character's row has the weights that led to it: those of the one before."""
    shown_QK = weights_QNK[start - 1 : -1].max(axis=1)
    extent = -0.5, len(weights_QNK) - 0.5, len(weights_QNK) - 0.5, start - 0.5
    image = axes.imshow(shown_QK, "Blues", vmin=0, vmax=1, aspect="auto", extent=extent)
    axes.set_ylabel("written character")
    axes.figure.colorbar(image, pad=0.01, aspect=16, label="strongest head's weight")


@style.styled
def draw(inspection: Recording, names: Sequence[str] = ()) -> Figure:
    """Draws the named arrays, and under them the probability of each written character."""
    text, start = inspection.text, inspection.written_from
    arrays = {name: inspection.arrays[name] for name in worth_seeing(inspection.arrays, names)}
    width = float(np.clip(_CHAR_INCHES * len(text), *_WIDTHS))
    tall = float(np.clip(_CHAR_INCHES * (len(text) - start), 1.2, 4))
    heights = [tall if is_attention(*item) else 1.0 for item in arrays.items()] + [0.5]
    figure = Figure((width + 1.4, sum(heights) + 0.45 * len(heights) + 0.4), layout="constrained")
    figure.suptitle(inspection.headline, size=10, wrap=True)
    *panels, last = figure.subplots(len(heights), height_ratios=heights)
    for axes, (name, array) in zip(panels, arrays.items(), strict=True):
        if is_attention(name, array):
            _draw_attention(axes, array, start)
            _label(axes.yaxis, inspection, start, tall)
            axes.set_title(name, loc="left", size=9)
        else:
            _draw_units(axes, array)
            axes.set_title(f"{name}: the units that vary most", loc="left", size=9)

    tokens = [inspection.vocabulary.index(char) for char in text[start:]]
    chances = inspection.arrays["probabilities"][np.arange(start, len(text)) - 1, tokens]
    last.bar(range(start, len(text)), chances, color=_WRITTEN)
    last.set_ylim(0, 1)
    marked = "" if inspection.first_wrong is None else "; the box is the first wrong one"
    last.set_title(f"probability of each written character{marked}", loc="left", size=9)
    for axes in (*panels, last):
        axes.set_xlim(-0.5, len(text) - 0.5)
        _label(axes.xaxis, inspection, 0, width)
        if (wrong := inspection.first_wrong) is not None:
            axes.axvspan(wrong - 0.5, wrong + 0.5, fill=False, color=_WRONG)
    return figure
