"""Counts how often the bundled models that execute are wrong without a warning.

The warnings were tuned on other programs than those of `typed_programs.py`.
"""

import collections
import itertools
import random
from collections.abc import Iterator
from pathlib import Path

from absl import flags

import lte
from experiments.executing import typed_programs
from experiments.record import RESULTS, write_table
from lte.commands import absl_app

EACH, CELL = 40, 100  # Programs of each typed shape, and in each cell of the paper's.
CELLS = [(length, nesting) for length in range(1, 7) for nesting in (1, 2, 3)]
DEEPER = [(6, 4), (6, 5)]
# Shapes of at most five operations that the interpreter often gets wrong. A `?` is a digit.
HARD = {
    "ten lines": "p=???;q=?;s=??;off=??;a=p*q;b=a+s;c=b-off;d=c*5;e=d+??;print(e)",
    "four loops": "s=???\n" + "for i in range(1?): s+=???\n" * 4 + "print(s)",
    "four elifs": "x=??\nif x>90: y=??\n"
    + "".join(f"elif x>{limit}: y=???\n" for limit in (70, 50, 30, 20))
    + "else: y=?\nprint(y)",
    "six factors": "??*??*??*??*??*??",
}


def hard_programs(count: int) -> Iterator[str]:
    """Yields so many programs of each hard shape."""
    rng = random.Random(0)
    for shape in list(HARD.values()) * count:
        yield "".join(str(rng.randint(1, 9)) if char == "?" else char for char in shape)


def carried_products() -> list[str]:
    """Lists products that land beside a round number, such as 3333*6, so that carries run far."""
    choices = itertools.product(range(4, 21), (3, 6, 7, 8, 9, 11, 13, 99), (1, 2, 5), (0, 1))
    return [f"{top * 10**power // by + more}*{by}" for power, by, top, more in choices]


def _papers(cells: list[tuple[int, int]]) -> list[str]:
    configs = (lte.load_config("program", {"task.length": a, "task.nesting": b}) for a, b in cells)
    return [row["program"] for config in configs for row in lte.sample(config, CELL, "test")]


def count(model: str, programs: str, texts: list[str]) -> dict:
    """Returns a row of the table."""
    answers = lte.predict_programs(model, texts)
    kinds = collections.Counter((bool(own.warnings), own.correct) for own in answers)
    return {
        "model": model,
        "programs": programs,
        "unwarned_right": kinds[False, True],
        "unwarned_wrong": kinds[False, False],
        "warned_right": kinds[True, True],
        "warned_wrong": kinds[True, False],
    }


def define_flags() -> None:
    flags.DEFINE_string("output", str(RESULTS / "warned.csv"), "The table to write.")


def main(argv: list[str]) -> None:
    typed, papers = [text for _, text in typed_programs.programs(EACH, 0)], _papers(CELLS)
    carried = carried_products()
    rows = [
        count("pushdown", "typed", typed),
        count("pushdown", "the paper's", papers),
        count("pushdown", "carried", [text + tens for text in carried for tens in ("", "0")]),
        count("interpreter", "typed", typed),
        count("interpreter", "hard", list(hard_programs(CELL))),
        count("interpreter", "the paper's", papers),
        count("interpreter", "deeper", _papers(DEEPER)),
        count("executor", "typed", typed),
        count("executor", "the paper's", papers),
    ]
    write_table(Path(flags.FLAGS.output), rows)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
