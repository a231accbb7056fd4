"""Trains the bundled `addition`, in three stages that each start from the one before.

The first is `addition:fast`. The second adds sums of every length, and sums whose carries are hard
to foresee. The last and shortest adds the table of one-digit sums.
"""

import dataclasses
import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

import lte
from lte import curriculum
from lte.commands import absl_app
from lte.data import sampling
from lte.runs import files
from lte.tasks import addition, text
from lte.tasks.base import Request

DIGITS = 9
MIX, VARIETY = 0.85, 0.25
HARD_SHARE, NINES = 0.6, 0.25
ROWS = {"train": 30_000, "validation": 500, "test": 3000}
NINE_DIGITS: dict[str, Any] = {"curriculum.deadline": 0.7}
EVERY_LENGTH: dict[str, Any] = {
    "task.name": "hard_sums",
    "curriculum.mix_fraction": MIX,
    "curriculum.variety": VARIETY,
    "curriculum.deadline": 0.01,
    "train.batch_size": 64,
    "train.learning_rate": 0.0025,
    "train.check_every": 400,
    "train.cooldown": 0.8,
    "train.max_steps": 40_000,
}
ON_THE_FILE: dict[str, Any] = {
    "curriculum.strategy": "baseline",
    "train.batch_size": 64,
    "train.learning_rate": 1e-4,
    "train.check_every": 400,
    "train.cooldown": 0.8,
    "train.max_steps": 800,
}


def hard_sums(rng: np.random.Generator, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """Writes sums, most of them long and with extra columns that add up to nine.

    Whether such a column carries depends on the next one. The model writes the leading digit
    first, so it must look ahead there, and that is where it makes most of its errors.
    """
    count, places = len(request.length), np.arange(DIGITS)
    lengths = rng.integers(1, DIGITS + 1, (count, 3)).max(axis=1, keepdims=True)
    top, bottom = rng.integers(10, size=(2, count, DIGITS))
    bottom = np.where(rng.random(top.shape) < NINES, 9 - top, bottom)
    a, b = (np.stack([top, bottom]) * (places < lengths)) @ 10**places
    hard = text.join(b"print(", text.decimal(a), b"+", text.decimal(b), b")"), text.decimal(a + b)
    is_hard = rng.random(count) < HARD_SHARE
    programs, targets = addition.sample(rng, request)
    return np.where(is_hard, hard[0], programs), np.where(is_hard, hard[1], targets)


HARD_SUMS = dataclasses.replace(
    addition.TASK,
    name="hard_sums",
    sample=hard_sums,
    max_chars=lambda _: addition.max_chars(lte.Difficulty(DIGITS, 1)),
)


def rows() -> list[dict[str, str]]:
    """Lists hard sums in their usual splits, but every one-digit sum as a training row.

    The usual splits leave about 40 one-digit sums to train on. The model learns those by heart,
    and gets some of the others wrong, `1+1` among them.
    """
    table = [f"print({a}+{b})" for a, b in itertools.product(range(10), repeat=2)]
    found = [{"program": program, "split": "train"} for program in table] * 10
    rng, target = np.random.default_rng(0), lte.Difficulty(DIGITS, 1)
    lengths = curriculum.combined(target, target, MIX)
    for split, count in ROWS.items():
        drawn = sampling.draw(HARD_SUMS, rng, lengths, count, split, True, VARIETY).rows()
        found += [
            {"program": r["program"], "split": split} for r in drawn if r["program"] not in table
        ]
    return found


def define_flags() -> None:
    flags.DEFINE_string("workdir", "runs/bundled_addition", "For the run folders.")


def main(argv: list[str]) -> None:
    workdir, start = Path(flags.FLAGS.workdir), ""
    lte.register_task(HARD_SUMS)
    file = workdir / "sums.jsonl"
    files.write_whole(file, "".join(json.dumps(row) + "\n" for row in rows()))
    for name, settings in {
        "nine_digits": NINE_DIGITS,
        "every_length": EVERY_LENGTH,
        "one_digit": ON_THE_FILE | {"task.data": str(file)},
    }.items():
        config = lte.load_config("addition:fast", settings | {"train.init_from": start})
        lte.train(config, workdir / name)
        start = str(workdir / name)
    print(start)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
