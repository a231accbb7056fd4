"""What lets the interpreter add long numbers: `:quick`, with one ingredient taken out at a time."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from absl import flags

import lte
from experiments.executing import interpreter
from experiments.record import RESULTS, write_table
from lte.commands import absl_app
from lte.config import resolve
from lte.errors import UserError
from lte.sweeps.launchers.processes import train_in_workers
from lte.sweeps.plan import Job

CONFIG, SEEDS = "interpreter:quick", (0, 1, 2)
LENGTHS, COUNT = (5, 10, 50), 200
VARIANTS: dict[str, dict[str, Any]] = {
    "whole": {},
    "no_places": {"model.options.places": False},
    "no_words": {"model.options.words": False},
    "forget_gates": {"model.options.forgetful": False},
    "trace_of_values": {"task.trace_format": "values"},
}


def trained(
    config: str, variants: dict[str, dict[str, Any]], workdir: Path
) -> Iterator[tuple[str, lte.Model]]:
    """Trains each variant of a config with each seed, and yields the models. It resumes."""
    jobs = []
    for (variant, settings), seed in itertools.product(variants.items(), SEEDS):
        own = resolve(lte.load_config(config, settings | {"seed": seed}))
        jobs.append((variant, Job(own, workdir / f"{variant}-seed{seed}")))
    train_in_workers([job for _, job in jobs], should_stop=lambda: False)
    for variant, job in jobs:
        if job.folder.result() is None:
            raise UserError(f"{job.folder.path.name} failed: {job.folder.failure()}")
        yield variant, lte.load_model(job.folder.path)


def define_flags() -> None:
    flags.DEFINE_string("workdir", "runs/interpreter_ablation", "For the run folders.")
    flags.DEFINE_string("output", str(RESULTS / "interpreter_ablation.csv"), "The table to write.")


def main(argv: list[str]) -> None:
    rows = [
        {"variant": variant, "seed": model.config.seed, "length": length}
        | interpreter.score(model, interpreter.sums(length), COUNT)
        for variant, model in trained(CONFIG, VARIANTS, Path(flags.FLAGS.workdir))
        for length in LENGTHS
    ]
    write_table(Path(flags.FLAGS.output), rows)
    print(flags.FLAGS.output)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
