"""Scores the bundled interpreter, and the other bundled models on sums."""

import csv
import itertools
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from absl import flags
from matplotlib.figure import Figure

import lte
from experiments.record import RESULTS, write_table
from lte.commands import absl_app
from lte.data.sampling import SPLITS, split_of
from lte.inference.scorer import wilson
from lte.reports.figures import style

MODELS = {"addition": "the paper's LSTM", "executor": "executor", "interpreter": "interpreter"}
SUM_LENGTHS = *range(1, 11), 20, 50, 100
TYPED = (
    "x={a}; print(x*x)",
    "p={a}; q=p+p; print(q)",
    "({a}+{b})*({b}-1)",
    "a={a}; b={b}; print(a if a>b else b)",
    "t=0\nfor i in range({a}): t+={b}\nprint(t)",
    "w={a}; h={b}; print(2*(w+h))",
    "price={a}; n={b}; total=price*n; print(total-5)",
    "x={a}; x=x+{b}; x=x*2; print(x)",
)
_DRAWS = 6  # Programs drawn for each that is scored: a third are in the test split.


class Question(NamedTuple):
    """A row of the table: a model, and a kind of program to score it on."""

    model: str
    programs: str
    length: int
    nesting: int
    most: int  # Programs to score. Small numbers have fewer in the test split.
    texts: Iterable[str]


def number(rng: random.Random, digits: int) -> int:
    """Draws a number with exactly so many digits."""
    return rng.randrange(10 ** (digits - 1), 10**digits)


def sums(length: int, signs: str = "+", uneven: bool = False) -> Iterator[str]:
    """Yields sums without end. If `uneven`, one number has anything up to `length` digits."""
    rng = random.Random(f"{length}{signs}{uneven}")
    while True:
        lengths = rng.sample([length, rng.randint(1, length) if uneven else length], 2)
        yield rng.choice(signs).join(str(number(rng, digits)) for digits in lengths)


def mixed_sums(longest: int) -> Iterator[str]:
    """Yields sums of two numbers that each have their own length."""
    rng = random.Random(longest)
    while True:
        yield "+".join(str(number(rng, rng.randint(1, longest))) for _ in range(2))


def carry_chains(length: int, signs: str) -> Iterator[str]:
    """Yields sums and differences whose carry or borrow passes through every place."""
    rng = random.Random(f"{length}{signs}")
    while True:
        a, sign = number(rng, length), rng.choice(signs)
        yield f"{a}+{10**length - a}" if sign == "+" else f"{10 ** (length - 1)}-{a // 10}"


def generated(config: str, length: int, nesting: int, most: int) -> list[str]:
    """Draws enough of a config's test programs to score so many distinct ones."""
    own = lte.load_config(config, {"task.length": length, "task.nesting": nesting})
    return [example["program"] for example in lte.sample(own, 2 * most, "test")]


def _generated(shape: str, length: int, nesting: int, most: int) -> Question:
    texts = generated("interpreter" if shape == "free" else "program", length, nesting, most)
    return Question("interpreter", shape, length, nesting, most, texts)


def questions() -> Iterator[Question]:
    """Yields the rows of the table."""
    for length, model in itertools.product(SUM_LENGTHS, MODELS):
        most = 1000 if model == "addition" and length < 10 else 100
        if (model, length) != ("addition", 1):  # It has trained on all of those.
            yield Question(model, "sums", length, 1, most, sums(length))
    yield Question("addition", "mixed lengths", 9, 1, 1000, mixed_sums(9))
    yield Question("addition", "carry chains", 9, 1, 1000, carry_chains(9, "+"))

    rng = random.Random(0)
    pairs = rng.sample(list(itertools.product(range(100), repeat=2)), 100 * 100)
    long_products = [f"{number(rng, 6)}*{number(rng, 3)}" for _ in range(100 * _DRAWS)]
    for programs, length, most, texts in (
        ("sums and differences", 100, 200, sums(100, "+-")),
        ("uneven sums and differences", 100, 200, sums(100, "+-", uneven=True)),
        ("carry chains", 100, 200, carry_chains(100, "+-")),
        ("times table", 2, 1000, [f"{a}*{b}" for a, b in pairs]),
        ("typed", 2, 500, [rng.choice(TYPED).format(a=a, b=b) for a, b in pairs]),
        ("three-digit multipliers", 6, 100, long_products),
    ):
        yield Question("interpreter", programs, length, 1, most, texts)
    for length, nesting in itertools.product(range(1, 19), (1, 2, 3)):
        yield _generated("chain", length, nesting, 250 if length <= 6 else 100)
    yield from (_generated("chain", 6, nesting, 100) for nesting in (5, 6, 8, 10))
    yield from (_generated("free", 6, nesting, 500) for nesting in range(1, 7))


def test_answers(model: lte.Model, texts: Iterable[str], most: int) -> list[lte.Prediction]:
    """Answers the first distinct programs that, as the model reads them, are in its test split."""
    drawn = itertools.islice(texts, most * _DRAWS)
    spellings = dict.fromkeys(model.read(text).program for text in drawn)
    is_test = split_of(np.array([*spellings], bytes)) == SPLITS.index("test")
    return lte.predict_programs(model, [*itertools.compress(spellings, is_test)][:most])


def score(model: lte.Model, texts: Iterable[str], most: int) -> dict[str, Any]:
    """Counts `test_answers`, and those that are right."""
    answers = test_answers(model, texts, most)
    return {"examples": len(answers), "right": sum(bool(answer.correct) for answer in answers)}


def labels(question: Question) -> dict[str, Any]:
    """Returns the first columns of a question's row."""
    return {name: getattr(question, name) for name in ("model", "programs", "length", "nesting")}


@style.styled
def draw(table: Path) -> Figure:
    """Draws the accuracy on sums against their length."""
    rows = [r for r in csv.DictReader(table.read_text().splitlines()) if r["programs"] == "sums"]
    caption = "Test sums of two equally long numbers, with 95% intervals. Each dotted line is a "
    caption += "model's longest training length. The executor and the interpreter write a trace."
    figure, [axes] = style.new_figure("Sums of longer numbers", caption, 1, (5.5, 2.8))
    for index, (name, label) in enumerate(MODELS.items()):
        # The models' lines coincide in places, so each is thinner than the one beneath it.
        colour, width = style.COLOURS[1 + index], 1.2 * (len(MODELS) - index)
        own = [
            [int(r[k]) for k in ("length", "right", "examples")] for r in rows if r["model"] == name
        ]
        lengths, right, examples = np.array(own).T
        low, high = 100 * np.array([wilson(hits / count, count) for _, hits, count in own]).T
        scores = 100 * right / examples
        axes.plot(lengths, scores, "o-", color=colour, label=label, lw=width, ms=1 + 2 * width)
        axes.fill_between(lengths, low, high, color=colour, alpha=0.15, linewidth=0)
        trained = lte.load_model(name).config.task.length
        axes.axvline(trained, color=colour, linestyle=(2 * index, (1, 3)))
    axes.set(xscale="log", xlabel="digits", ylabel="answers right (%)")
    ticks = 1, 2, 3, 6, 10, 20, 50, 100
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.legend(loc="center right")
    return figure


def define_flags() -> None:
    flags.DEFINE_string("output", str(RESULTS / "interpreter.csv"), "The table to write.")


def main(argv: list[str]) -> None:
    models, rows = {name: lte.load_model(name) for name in MODELS}, []
    for question in questions():
        rows.append(labels(question) | score(models[question.model], question.texts, question.most))
        print(*rows[-1].values(), sep="\t", flush=True)
    write_table(Path(flags.FLAGS.output), rows)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
