"""Scores the bundled `pushdown` on division and on real loops, and draws answers against turns.

It first trains an LSTM to compare with, for as long as `pushdown` trained.
"""

import csv
import itertools
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from absl import flags
from matplotlib.figure import Figure

import lte
from experiments.executing import exercises, interpreter, typed_programs
from experiments.executing.interpreter import Question, number
from experiments.record import RESULTS, write_table
from lte.commands import absl_app
from lte.reports.figures import style
from lte.tasks.language.reading import run_python

TURNS, TRAINED_TURNS = (1, 2, 4, 8, 16, 32, 64, 100), 8
LABELS = {"lstm": "LSTM", "pushdown": "pushdown"}
# The LSTM reads the same text, and spends its whole budget on the length that the figure has.
LSTM: dict[str, Any] = {
    "task.length": 2,
    "task.shape": "core",
    "train.max_steps": 35_000,
    "train.check_every": 200,
    "eval.test_examples": 1000,
}


def divisions(long: int, short: int, is_exact: bool) -> Iterator[str]:
    """Yields `//`, `%` and whole `/`, with either sign and so many digits, or up to so many."""
    rng = random.Random(f"{long} {short}")
    while True:
        sizes = (own if is_exact else rng.randint(1, own) for own in (long, short))
        a, b = (rng.choice([1, -1]) * number(rng, digits) for digits in sizes)
        symbol = rng.choice(["//", "%", "/"])
        yield f"{a - a % b if symbol == '/' else a} {symbol} {b}"


def round_products(fewest: int, most: int) -> Iterator[str]:
    """Yields products that land beside a round number, by a factor of so many digits."""
    rng = random.Random(f"{fewest} {most}")
    while True:
        by, top = number(rng, rng.randint(fewest, most)), rng.randint(1, 9)
        yield f"{top * 10 ** rng.randint(most + 3, 20) // by + rng.randint(0, 1)}*{by}"


def imperative(length: int, nesting: int, count: int) -> list[str]:
    """Draws test programs of the imperative task, as the bundled model reads them."""
    settings = {"task.length": length, "task.nesting": nesting, "task.shape": "core"}
    return [
        row["program"] for row in lte.sample(lte.load_config("imperative", settings), count, "test")
    ]


def with_turns(length: int, turns: int, count: int) -> Iterator[str]:
    """Yields those whose longest loop takes just so many turns."""
    return (
        text for text in imperative(length, turns, 3 * count) if run_python(text).turns == turns
    )


def exercise(shapes: list[str]) -> Iterator[str]:
    """Yields each shape of one exercise in turn, with random numbers."""
    rng = random.Random(shapes[0])
    return (typed_programs.fill(shape, rng) for shape in itertools.cycle(shapes))


def questions() -> Iterator[Question]:
    """Yields the rows of the table."""
    for model, turns in itertools.product(LABELS, TURNS):
        yield Question(model, "turns", 2, turns, 50, with_turns(2, turns, 50))
    yield Question("pushdown", "round products", 1, 1, 400, round_products(1, 1))
    yield Question("pushdown", "round products", 4, 1, 400, round_products(2, 4))
    yield Question("pushdown", "divisions", 6, 1, 1000, divisions(6, 3, is_exact=False))
    yield Question("pushdown", "divisions", 30, 1, 200, divisions(30, 10, is_exact=True))
    yield Question("pushdown", "imperative", 6, 8, 1000, imperative(6, 8, 1100))
    yield Question("pushdown", "imperative", 6, 100, 200, with_turns(6, 100, 200))
    for name, shapes in exercises.SHAPES.items():
        yield Question("pushdown", name, 0, 0, 30, exercise(shapes))


def row(question: Question, model: lte.Model) -> dict[str, Any]:
    """Returns a question's labels and its score, in all and among answers without a warning."""
    answers = interpreter.test_answers(model, question.texts, question.most)
    unwarned = [answer for answer in answers if not answer.warnings]
    return interpreter.labels(question) | {
        "examples": len(answers),
        "right": sum(bool(answer.correct) for answer in answers),
        "unwarned": len(unwarned),
        "unwarned_wrong": sum(not answer.correct for answer in unwarned),
    }


@style.styled
def draw(table: Path) -> Figure:
    """Draws whole answers against the turns of a program's longest loop."""
    rows = [r for r in csv.DictReader(table.read_text().splitlines()) if r["programs"] == "turns"]
    caption = "The imperative task at length 2, with 50 test programs a point, and one seed each."
    figure, [axes] = style.new_figure("Whole answers against turns", caption, 1, (5.6, 3.1))
    axes.axvspan(0.8, TRAINED_TURNS, color="0.92", label="training range", zorder=0)
    for (model, label), colour, marker in zip(
        LABELS.items(), style.COLOURS[::3], "so", strict=False
    ):
        own = [row for row in rows if row["model"] == model]
        shares = [100 * int(row["right"]) / int(row["examples"]) for row in own]
        turns = [int(row["nesting"]) for row in own]
        axes.plot(turns, shares, color=colour, marker=marker, label=label)
    axes.set(xscale="log", xlim=(0.8, 125), ylim=(-3, 104))
    axes.set(xlabel="turns of the longest loop", ylabel="answers right (%)")
    axes.set_xticks(TURNS, map(str, TURNS))
    axes.minorticks_off()
    axes.legend(loc="center right", fontsize="small")
    return figure


def define_flags() -> None:
    flags.DEFINE_string("output", str(RESULTS / "loops.csv"), "The table to write.")
    flags.DEFINE_string("workdir", "runs/loops_lstm", "The LSTM's run folder.")


def main(argv: list[str]) -> None:
    lte.train(lte.load_config("imperative:fast", LSTM), flags.FLAGS.workdir)
    models = {"lstm": lte.load_model(flags.FLAGS.workdir), "pushdown": lte.load_model("pushdown")}
    rows = []
    for question in questions():
        rows.append(row(question, models[question.model]))
        print(*rows[-1].values(), sep="\t", flush=True)
    write_table(Path(flags.FLAGS.output), rows)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
