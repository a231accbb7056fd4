"""Finds the interpreter's cell that best follows the carry, tests it, and draws it at work."""

import random
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import lte
from lte.reports.figures import style

SUMS, CHOSEN_AT, TESTED_AT = 100, 6, 30  # The cell is chosen on short sums, and tested on long.
SHOWN = 90817263549172835460, 56473829197805162739
LAYERS = "lstm_1", "lstm_2"


class Moments(NamedTuple):
    """The moments just after the model has written a digit of a sum."""

    cells_MU: np.ndarray  # Of both layers.
    carries_M: np.ndarray  # Whether that digit's place passes a carry on.


def moments(inside: lte.Inspection, a: int, b: int) -> Moments:
    """Takes a sum's moments from its trace, which is a `+` and the digits from the units up."""
    powers = [10 ** (place + 1) for place in range(len(str(a)))]
    cells = np.hstack([inside.arrays[f"{layer}/cell"] for layer in LAYERS])
    carries = np.array([a % power + b % power >= power for power in powers])
    return Moments(cells[inside.written_from + 1 :][: len(powers)], carries)


def collect(model: lte.Model, digits: int) -> Moments:
    """Collects the moments of random sums, with the model running free."""
    rng, least = random.Random(digits), 10 ** (digits - 1)
    pairs = [[rng.randrange(least, 10 * least) for _ in range(2)] for _ in range(SUMS)]
    parts = [moments(lte.inspect_program(model, f"{a}+{b}"), a, b) for a, b in pairs]
    return Moments(*map(np.concatenate, zip(*parts, strict=True)))


@style.styled
def draw() -> Figure:
    """Draws the attention along one long sum, and the chosen cell beside the true carries."""
    model = lte.load_model("interpreter")
    cells, carries = collect(model, CHOSEN_AT)
    high, low = cells[carries].mean(axis=0), cells[~carries].mean(axis=0)
    best = (abs(high - low) / (cells.std(axis=0) + 1e-6)).argmax()
    cells, carries = collect(model, TESTED_AT)
    right = (abs(cells[:, best] - high[best]) < abs(cells[:, best] - low[best])) == carries
    layer, unit = divmod(best, model.config.model.hidden_size)

    inside = lte.inspect_program(model, "{}+{}".format(*SHOWN))
    start, shown = inside.written_from, moments(inside, *SHOWN)
    places = range(len(shown.carries_M))
    caption = (
        f"{inside.headline} The cell and its threshold were chosen on {SUMS} sums of {CHOSEN_AT} "
        f"digits. On {SUMS} sums of {TESTED_AT} digits, it gives {right.mean():.1%} of the "
        f"{len(right):,} carries; {carries.mean():.0%} of those places have one."
    )
    title = "The interpreter adds numbers of 20 digits, after training on 6"
    figure, (left, beside) = style.new_figure(
        title, caption, 2, (3.8, 3), width_ratios=[3.2, 1], sharey=True
    )
    weights = inside.arrays["attention_1"][start:][places, :, :start].max(axis=1)
    left.imshow(weights, "Blues", vmin=0, vmax=1, aspect="auto")
    left.set_xticks(range(start), inside.text[:start], family="monospace", size=8)
    left.set_yticks(places, inside.text[start + 1 :][: len(places)], family="monospace", size=8)
    left.tick_params(length=0)
    left.set(title="What attention_1 reads", ylabel="digit that it writes, units first")
    for has_carry, label in ((True, "carries"), (False, "does not")):
        own = np.flatnonzero(shown.carries_M == has_carry)
        beside.barh(own, shown.cells_MU[own, best], color=style.COLOURS[5 * has_carry], label=label)
    beside.axvline((high[best] + low[best]) / 2, color="black", linestyle=":", linewidth=1)
    beside.set_xticks([-0.5, 0, 0.5])
    beside.set_title(f"Cell {unit} of {LAYERS[layer]}")
    beside.legend(loc="upper center", bbox_to_anchor=(0.5, -0.07), ncols=2, columnspacing=1)
    return figure
