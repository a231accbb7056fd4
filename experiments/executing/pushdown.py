"""Scores the bundled `pushdown`, and sets it beside the other bundled models."""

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
from experiments.executing import interpreter, typed_programs, warned
from experiments.executing.interpreter import Question, generated, number
from experiments.record import RESULTS, write_table
from lte.commands import absl_app
from lte.reports.figures import style

MODELS = {
    "program": "LSTM: answers alone",
    "executor": "executor: taught a trace of values",
    "interpreter": "interpreter: taught a trace of every place",
    "pushdown": "pushdown: answers alone",
}
# The figure's two cuts through the paper's programs, each of which starts from (4, 1).
BY_LENGTH = [(length, 1) for length in (2, 3, 4, 5, 6, 7, 8, 12, 18)]
BY_NESTING = [(4, nesting) for nesting in (1, 2, 3, 4, 5, 6, 8, 10)]


def trees(operations: int) -> Iterator[str]:
    """Yields full trees of sums, differences and products of single digits."""
    rng = random.Random(operations)

    def tree(count: int) -> str:
        if not count:
            return str(rng.randrange(10))
        return f"({tree(count // 2)}{rng.choice('+-*')}{tree(count // 2)})"

    while True:
        yield tree(operations)


def updates(count: int) -> Iterator[str]:
    """Yields programs that set three variables, and then change one at random so many times."""
    rng = random.Random(count)
    while True:
        lines = [f"{name} = {rng.randint(1, 99)}" for name in "xyz"]
        for _ in range(count):
            change = rng.choice(["+{v}", "-{v}", "+{n}", "-{n}", "*{k}"])
            change = change.format(v=rng.choice("xyz"), n=rng.randint(1, 99), k=rng.randint(2, 9))
            lines.append(f"{rng.choice('xyz')} = {rng.choice('xyz')}{change}")
        yield "\n".join([*lines, "print(x + y - z)"])


def products(long: int, short: int) -> Iterator[str]:
    """Yields products of numbers with so many digits, in either order."""
    rng = random.Random(f"{long} {short}")
    while True:
        yield "*".join(str(number(rng, digits)) for digits in rng.sample([long, short], 2))


def _one_operation(name: str, most: int) -> list[str]:
    """Draws programs in which an operation beyond the paper's is nested with sums."""
    settings = {"task.length": 6, "task.nesting": 2, "task.operations": f"add,{name}"}
    drawn = lte.sample(lte.load_config("program", settings), 4 * most, "test")
    return [row["program"] for row in drawn if {*row["program"][5:]} & {*"ma="}]


def _ours(programs: str, length: int, nesting: int, most: int, texts: Iterable[str]) -> Question:
    return Question("pushdown", programs, length, nesting, most, texts)


def questions() -> Iterator[Question]:
    """Yields the rows of the table."""
    for question in interpreter.questions():  # All that the interpreter is asked.
        is_deep_chain = question.programs == "chain" and question.nesting > 3
        if question.model == "interpreter" and not is_deep_chain:
            yield question._replace(model="pushdown")
    for nesting in range(4, 11):
        yield _ours("chain", 6, nesting, 200, generated("program", 6, nesting, 200))
    for long, short in ((100, 1), (100, 2), (6, 6), (20, 20)):
        yield _ours(f"products by {short} digits", long, 1, 200, products(long, short))
    yield _ours("full trees", 1, 15, 200, trees(15))
    yield _ours("updates", 2, 20, 200, updates(20))
    for name in ("equal", "max", "min", "abs"):
        yield _ours(name, 6, 2, 200, _one_operation(name, 200))
    yield _ours("hard shapes", 3, 5, 400, warned.hard_programs(600))
    shapes = [text for _, text in typed_programs.programs(60, 0)]
    yield _ours("typed shapes", 0, 0, len(shapes), shapes)
    for model, cell in itertools.product(MODELS, sorted({*BY_LENGTH, *BY_NESTING})):
        yield Question(model, "figure", *cell, 100, generated("program", *cell, 100))
    for model in ("pushdown", "interpreter"):
        yield Question(model, "carried products", 20, 1, 200, warned.carried_products())


def row(question: Question, model: lte.Model) -> dict[str, Any]:
    """Returns a question's labels, its score, and how many steps before the last were true."""
    answers = interpreter.test_answers(model, question.texts, question.most)
    steps = [step for answer in answers for step in (answer.steps or [])[:-1]]
    return interpreter.labels(question) | {
        "examples": len(answers),
        "right": sum(bool(answer.correct) for answer in answers),
        "steps": len(steps),
        "true_steps": sum(step.model == step.true for step in steps),
    }


@style.styled
def draw(table: Path) -> Figure:
    """Draws each model's whole answers against length, and against nesting."""
    rows = [r for r in csv.DictReader(table.read_text().splitlines()) if r["programs"] == "figure"]
    scores = {
        (r["model"], int(r["length"]), int(r["nesting"])): 100
        * int(r["right"])
        / int(r["examples"])
        for r in rows
    }
    caption = (
        "The paper's programs, 100 test examples a point, and one seed of each bundled model. "
    )
    caption += "Filled points are within that model's training range, and hollow ones beyond it."
    figure, panels = style.new_figure("Whole answers beyond training", caption, 2, (4.2, 3.1))
    for axis, (axes, cells) in enumerate(zip(panels, (BY_LENGTH, BY_NESTING), strict=True)):
        for (name, label), colour, marker in zip(
            MODELS.items(), style.COLOURS, "s^Do", strict=False
        ):
            x, y = np.array([(cell[axis], scores[name, *cell]) for cell in cells]).T
            within = x <= lte.load_model(name).config.task.target[axis]
            size = 4 if name == "pushdown" else 6.5  # It often lies on the others.
            look = {"color": colour, "marker": marker, "markersize": size}
            axes.plot(x, y, markerfacecolor="white", **look)
            axes.plot(x[within], y[within], label=label, **look)
        axes.set(ylim=(-3, 104), xticks=x, ylabel="answers right (%)")
    panels[0].set(xlabel="length, at nesting 1")
    panels[1].set(xlabel="nesting, at length 4")
    panels[0].legend(loc="center right", fontsize="small", bbox_to_anchor=(1, 0.62))
    return figure


def define_flags() -> None:
    flags.DEFINE_string("output", str(RESULTS / "pushdown.csv"), "The table to write.")


def main(argv: list[str]) -> None:
    models, rows = {name: lte.load_model(name) for name in MODELS}, []
    for question in questions():
        rows.append(row(question, models[question.model]))
        print(*rows[-1].values(), sep="\t", flush=True)
    write_table(Path(flags.FLAGS.output), rows)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
