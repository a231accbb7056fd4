"""What lets the interpreter add long numbers: `:quick`, with one ingredient taken out at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from absl import flags

import lte
from experiments import interpreter
from experiments.record import RESULTS, write_table
from lte.commands import launcher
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


def _rows(variant: str, job: Job) -> Iterator[dict[str, Any]]:
    if job.folder.result() is None:
        raise UserError(f"{job.folder.path.name} failed: {job.folder.failure()}")
    model = lte.load_model(job.folder.path)
    for length in LENGTHS:
        labels = {"variant": variant, "seed": job.config.seed, "length": length}
        yield labels | interpreter.score(model, interpreter.sums(length), COUNT)


def define_flags() -> None:
    flags.DEFINE_string("workdir", "runs/interpreter_ablation", "For the run folders.")
    flags.DEFINE_string("output", str(RESULTS / "interpreter_ablation.csv"), "The table to write.")


def main(argv: list[str]) -> None:
    workdir, output, jobs = Path(flags.FLAGS.workdir), Path(flags.FLAGS.output), []
    for variant, settings in VARIANTS.items():
        for seed in SEEDS:
            config = resolve(lte.load_config(CONFIG, settings | {"seed": seed}))
            jobs.append((variant, Job(config, workdir / f"{variant}-seed{seed}")))
    train_in_workers([job for _, job in jobs], should_stop=lambda: False)
    write_table(output, [row for variant, job in jobs for row in _rows(variant, job)])
    print(output)


if __name__ == "__main__":
    launcher.run(main, define_flags)
