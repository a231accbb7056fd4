"""What all figures share: colours, the layout, the legend, and saving."""

import itertools
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from lte.curriculum import STRATEGIES
from lte.reports.outputs import FIGURE_SIGNATURE, FIGURE_TITLE
from lte.reports.results import SCHEMES
from lte.runs import files

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#555555", "#E69F00", "#009E73", "#0072B2", "#CC79A7", "#D55E00", "#56B4E9")
STRATEGY_COLOURS = dict(zip(STRATEGIES.built_in, COLOURS, strict=False))
# A colour has one meaning in a report, so the input schemes have others, and users' names the rest.
SCHEME_COLOURS = dict(
    zip(SCHEMES.values(), ("#8C564B", "#D62728", "#17BECF", "#6A3D9A"), strict=True)
)
_SPARE_COLOURS = (
    "#332288", "#CC6677", "#999933", "#88CCEE", "#882255", "#44AA99", "#DDCC77", "#AA4499",
)  # fmt: skip
_MAX_LEGEND = 48  # Entries.
MARKERS = "s^Dov<>"

# A decorator for functions that draw or save. Users' names stay text, whatever `$` they hold.
styled = matplotlib.rc_context({
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
})  # fmt: skip


class Colours(NamedTuple):
    """The colour of each strategy and each arm, which all figures of a report share."""

    strategies: dict[str, str]
    arms: dict[str, str]

    @classmethod
    def of(cls, strategies: Iterable[str], arms: Iterable[str] = ()) -> "Colours":
        """Gives the built-in strategies their usual colours, and all else a new one."""
        spare = itertools.cycle(_SPARE_COLOURS)
        ours = {name: STRATEGY_COLOURS.get(name) or next(spare) for name in strategies}
        return cls(ours, dict(zip(arms, spare, strict=False)))


def legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    """Adds a legend at the right. The figure grows to hold it, so the panels keep their room."""
    labels = [textwrap.fill(label, 32) for label in list(handles)[:_MAX_LEGEND]]
    title = f"the first {len(labels)} of {len(handles)}" if len(labels) < len(handles) else None
    figure.legend(
        [*handles.values()][:_MAX_LEGEND], labels, title=title, loc="outside right center"
    )
    rows, (width, height) = "\n".join(labels).split("\n"), figure.get_size_inches()
    extra = 0.075 * max(0, max(map(len, rows)) - 18)
    figure.set_size_inches(width + extra, max(height, 1.2 + 0.15 * len(rows) + 0.06 * len(labels)))


def new_figure(
    title: str,
    caption: str,
    count: int,
    panel: tuple[float, float],
    columns: int = 0,
    **options: Any,
) -> tuple[Figure, Sequence[Any]]:
    """Makes a figure with a title, a caption and `count` panels, in one row or in columns."""
    shape = math.ceil(count / (columns or count)), columns or count
    width = max(5.5, shape[1] * panel[0] + 1)
    title, caption = textwrap.fill(title, int(width * 11)), textwrap.fill(caption, int(width * 17))
    height = shape[0] * panel[1] + 0.9 + 0.14 * caption.count("\n") + 0.2 * title.count("\n")
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title, fontsize=11)
    figure.supxlabel(caption, fontsize=7.5, color="#444444")
    grid_axes = list(figure.subplots(*shape, squeeze=False, **options).flat)
    for spare in grid_axes[count:]:
        spare.remove()
    return figure, grid_axes[:count]


@styled
def save(
    figure: Figure,
    stem: Path,
    formats: Sequence[str] = ("png", "pdf"),
    titles: bool = True,
    dpi: int = 150,
) -> Path:
    """Writes `stem.png` and the like, and returns the first."""
    if not titles:
        for text in figure.texts:
            text.set(visible=False, in_layout=False)
    paths = [stem.with_name(f"{stem.name}.{suffix}") for suffix in formats]
    for path in paths:
        files.check_ours(path, FIGURE_SIGNATURE)
    with files.writing(paths[0]):
        stem.parent.mkdir(parents=True, exist_ok=True)
        for path in paths:
            figure.savefig(path, dpi=dpi, metadata={"Title": FIGURE_TITLE})
            figure.set_layout_engine("none")  # The layout is the slow part, and is now fixed.
    return paths[0]
