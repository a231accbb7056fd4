"""Draws an inspection: panels above one another, all along the text."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, YAxis
from matplotlib.figure import Figure

from lte.inspection.recording import Recording
from lte.inspection.values import is_attention, most_varying, while_reading, worth_seeing
from lte.reports.figures import style

_UNITS = 10  # Rows in a panel of cells.
_WIDTHS, _CHAR_INCHES = (5.0, 14.0), 0.1  # Of the panels, and what a character would like.
_LEAST_POINTS = 3.5  # Characters that would be smaller give way to their indices.
_READ, _WRITTEN, _WRONG = "#555555", style.COLOURS[3], style.COLOURS[5]


def _label(axis: Axis, inspection: Recording, indices: Sequence[int], room: float) -> None:
    """Puts these characters along an axis that has room for so many points, if they are legible."""
    text, points = inspection.text.replace("\n", "↵"), min(8, room / max(len(indices), 1))
    if points < _LEAST_POINTS:
        if isinstance(axis, YAxis):
            axis.set_major_formatter(lambda row, _: str(indices[int(row) % len(indices)]))
        return
    axis.set_ticks(range(len(indices)), [text[i] for i in indices], family="monospace", size=points)
    axis.set_tick_params(length=0)
    for index, label in zip(indices, axis.get_ticklabels(), strict=True):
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


def _queries(weights_QNK: np.ndarray, start: int) -> tuple[list[int], np.ndarray]:
    """Returns the characters that get a row, and their strongest head's weights.

    A written character's row has the weights that led to it: those of the one before.
    """
    strongest_QK = weights_QNK.max(axis=1)
    if while_reading(weights_QNK, start):
        indices = np.flatnonzero(strongest_QK.any(axis=1)).tolist() or [start - 1]
        return indices, strongest_QK[indices]
    return list(range(start, len(weights_QNK))), strongest_QK[start - 1 : -1]


def _draw_attention(axes: Axes, shown_QK: np.ndarray, is_written: bool) -> None:
    image = axes.imshow(shown_QK, "Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_ylabel("written character" if is_written else "character read")
    axes.figure.colorbar(image, pad=0.01, aspect=16, label="strongest head's weight")


@style.styled
def draw(inspection: Recording, names: Sequence[str] = ()) -> Figure:
    """Draws the named arrays, and under them the probability of each written character."""
    text, start = inspection.text, inspection.written_from
    arrays = {name: inspection.arrays[name] for name in worth_seeing(inspection.arrays, names)}
    width = float(np.clip(_CHAR_INCHES * len(text), *_WIDTHS))
    queries = {
        name: _queries(own, start) for name, own in arrays.items() if is_attention(name, own)
    }
    tall = {
        name: float(np.clip(_CHAR_INCHES * len(own[0]), 1.2, 4)) for name, own in queries.items()
    }
    heights = [tall.get(name, 1.0) for name in arrays] + [0.5]
    figure = Figure((width + 1.4, sum(heights) + 0.45 * len(heights) + 0.4), layout="constrained")
    figure.suptitle(inspection.headline, size=10, wrap=True)
    *panels, last = figure.subplots(len(heights), height_ratios=heights)
    for axes, (name, array) in zip(panels, arrays.items(), strict=True):
        if name in queries:
            indices, shown_QK = queries[name]
            _draw_attention(axes, shown_QK, indices[0] >= start)
            _label(axes.yaxis, inspection, indices, 80 * tall[name])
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
        _label(axes.xaxis, inspection, range(len(text)), 108 * width)
        if (wrong := inspection.first_wrong) is not None:
            axes.axvspan(wrong - 0.5, wrong + 0.5, fill=False, color=_WRONG)
    return figure
