"""Trains the bundled `addition`, in stages that each start from the one before."""

import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

import lte
from lte import curriculum
from lte.commands import launcher
from lte.data import sampling
from lte.runs import files
from lte.tasks.addition import TASK

ROWS = {"train": 30_000, "validation": 500, "test": 3000}
STAGES: dict[str, tuple[str, dict[str, Any]]] = {
    "nine_digits": ("addition:fast", {"curriculum.deadline": 0.7}),
    "every_length": ("addition:every_length", {}),
    "lower_rate": (
        "addition:every_length",
        {"seed": 1, "train.learning_rate": 0.0007, "train.max_steps": 28_000},
    ),
}
ON_THE_FILE = {
    "curriculum.strategy": "baseline",
    "train.learning_rate": 1e-4,
    "train.max_steps": 1200,
}


def rows() -> list[dict[str, str]]:
    """Lists sums of all lengths in their usual splits, but every one-digit sum as a training row.

    The usual splits leave about 40 one-digit sums to train on. The model learns those by heart,
    and gets some of the others wrong, `1+1` among them.
    """
    table = [f"print({a}+{b})" for a, b in itertools.product(range(10), repeat=2)]
    found = [{"program": program, "split": "train"} for program in table] * 10
    rng, target = np.random.default_rng(0), lte.Difficulty(9, 1)
    lengths = curriculum.combined(target, target, 0.85)
    for split, count in ROWS.items():
        drawn = sampling.draw(TASK, rng, lengths, count, split, redraw=True, variety=0.25).rows()
        found += [
            {"program": r["program"], "split": split} for r in drawn if r["program"] not in table
        ]
    return found


def train_on_the_file(start: Path, workdir: Path) -> Path:
    """Trains the last stage, and returns its folder."""
    file = workdir / "sums.jsonl"
    files.write_whole(file, "".join(json.dumps(row) + "\n" for row in rows()))
    settings = ON_THE_FILE | {"task.data": str(file), "train.init_from": str(start)}
    lte.train(lte.load_config("addition:every_length", settings), workdir / "one_digit")
    return workdir / "one_digit"


def define_flags() -> None:
    flags.DEFINE_string("workdir", "runs/bundled_addition", "For the run folders.")


def main(argv: list[str]) -> None:
    workdir, start = Path(flags.FLAGS.workdir), ""
    for name, (spec, settings) in STAGES.items():
        lte.train(lte.load_config(spec, settings | {"train.init_from": start}), workdir / name)
        start = str(workdir / name)
    print(train_on_the_file(Path(start), workdir))


if __name__ == "__main__":
    launcher.run(main, define_flags)
