"""Scores the bundled interpreter, and sets its sums beside those of the other bundled models."""

import csv
import itertools
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from matplotlib.figure import Figure

import lte
from experiments.record import RESULTS, write_table
from lte.commands import launcher
from lte.data.sampling import SPLITS, split_of
from lte.inference.scorer import wilson
from lte.reports.figures import style

COUNT = 100  # Test examples in each row.
MODELS = {"addition": "the paper's LSTM", "executor": "executor", "interpreter": "interpreter"}
SUM_LENGTHS = 3, 6, 7, 9, 10, 20, 50, 100
CELLS = {
    "chain": list(itertools.product((3, 6, 12, 18), (1, 2, 3))),
    "free": [(6, nesting) for nesting in range(1, 7)],
}
TYPED = (
    "x={a}; print(x*x)",
    "p={a}; q=p+p; print(q)",
    "({a}+{b})*({b}-1)",
    "a={a}; b={b}; print(a if a>b else b)",
    "t=0\nfor i in range({a}): t+={b}\nprint(t)",
)


def _long_sums(rng: random.Random, lengths: Iterable[int], signs: str) -> Iterator[str]:
    """Sums of numbers with these lengths, two at a time."""
    numbers = (rng.randrange(10 ** (length - 1), 10**length) for length in lengths)
    for a, b in zip(numbers, numbers, strict=False):
        yield f"{a}{rng.choice(signs)}{b}"


def _carry_chains(rng: random.Random) -> Iterator[str]:
    """Sums and differences of 100 digits, whose carry or borrow passes through every place."""
    for _ in range(COUNT):
        a = rng.randrange(10**99, 10**100)
        yield rng.choice([f"{a}+{10**100 - a}", f"{10**99}-{a // 10}"])


def questions() -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Yields each row's labels, and the programs that it draws from."""
    rng, many = random.Random(0), 40 * COUNT  # One in twenty is in the test split.

    def labels(programs: str, length: int, nesting: int = 1, model: str = "interpreter") -> dict:
        return {"model": model, "programs": programs, "length": length, "nesting": nesting}

    for length in SUM_LENGTHS:
        sums = list(_long_sums(rng, [length] * 2 * many, "+"))
        yield from ((labels("sums", length, model=model), sums) for model in MODELS)
    uneven = [length for _ in range(many) for length in rng.sample([100, rng.randint(1, 100)], 2)]
    yield labels("uneven sums and differences", 100), list(_long_sums(rng, uneven, "+-"))
    yield labels("carry chains", 100), [text for _ in range(40) for text in _carry_chains(rng)]
    pairs = rng.sample(list(itertools.product(range(100), repeat=2)), many)
    yield labels("times table", 2), [f"{a}*{b}" for a, b in pairs]
    yield labels("typed", 2), [rng.choice(TYPED).format(a=a, b=b) for a, b in pairs]
    for shape, cells in CELLS.items():
        for length, nesting in cells:
            config = lte.load_config("interpreter" if shape == "free" else "program")
            config.task.update(length=length, nesting=nesting)
            rows = lte.sample(config, 2 * COUNT, "test")
            yield labels(shape, length, nesting), [row["program"] for row in rows]


def score(model: lte.Model, programs: list[str]) -> dict[str, Any]:
    """Scores the first programs that, as the model reads them, are in its test split."""
    spellings = dict.fromkeys(model.read(program).program for program in programs)
    is_test = split_of(np.array([*spellings], bytes)) == SPLITS.index("test")
    answers = lte.predict_programs(model, [*itertools.compress(spellings, is_test)][:COUNT])
    return {"examples": len(answers), "right": sum(bool(answer.correct) for answer in answers)}


@style.styled
def draw(table: Path) -> Figure:
    """Draws the accuracy on sums against their length."""
    rows = [r for r in csv.DictReader(table.read_text().splitlines()) if r["programs"] == "sums"]
    caption = "Test sums of two equally long numbers, with 95% intervals. Each dotted line is a "
    caption += "model's longest training length. The executor and the interpreter write a trace."
    figure, [axes] = style.new_figure("Sums of longer numbers", caption, 1, (5.5, 2.8))
    for (name, label), colour in zip(MODELS.items(), style.COLOURS[1:], strict=False):
        own = [
            [int(r[k]) for k in ("length", "right", "examples")] for r in rows if r["model"] == name
        ]
        lengths, right, examples = np.array(own).T
        low, high = 100 * np.array([*map(wilson, right / examples, examples)]).T
        axes.plot(lengths, 100 * right / examples, "o-", color=colour, label=label, markersize=4)
        axes.fill_between(lengths, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.axvline(lte.load_model(name).config.task.length, color=colour, linestyle=":")
    axes.set(xscale="log", xlabel="digits", ylabel="answers right (%)")
    axes.set_xticks(lengths, map(str, lengths))
    axes.minorticks_off()
    axes.legend(loc="center right")
    return figure


def define_flags() -> None:
    flags.DEFINE_string("output", str(RESULTS / "interpreter.csv"), "The table to write.")


def main(argv: list[str]) -> None:
    models, rows = {name: lte.load_model(name) for name in MODELS}, []
    for labels, programs in questions():
        rows.append(labels | score(models[labels["model"]], programs))
        print(*rows[-1].values(), sep="\t", flush=True)
    write_table(Path(flags.FLAGS.output), rows)


if __name__ == "__main__":
    launcher.run(main, define_flags)
