"""What each ingredient of `:fast` contributes: the same small run, with one taken out at a time."""

from pathlib import Path
from typing import Any

from absl import flags

import lte
from experiments.record import RESULTS, write_table
from lte.commands import absl_app
from lte.config import resolve
from lte.errors import UserError
from lte.log import log
from lte.reports.results import METRICS
from lte.sweeps.launchers.processes import train_in_workers
from lte.sweeps.plan import Job

SETTING = {"task.length": 4, "train.max_steps": 3000, "eval.test_examples": 2000}
VARIANTS: dict[str, dict[str, Any]] = {
    "fast": {},
    "adam": {"train.optimizer": "adam"},
    "muon": {"train.optimizer": "muon"},
    "streams": {"train.layout": "streams"},
    "uniform_init": {"model.init": "uniform"},
    "no_normalization": {"model.normalize": False},
    "linear_readout": {"model.readout": "linear"},
    "no_redraw": {"curriculum.redraw": False},
    "no_cooldown": {"train.cooldown": 0},
    "no_cooldown_or_average": {"train.cooldown": 0, "train.average": 0},
}
# The paper's recipe at the same size, for about the same time.
PAPER = SETTING | {"model.hidden_size": 64, "train.max_steps": 1000, "curriculum.redraw": False}


def _row(job: Job) -> dict[str, Any]:
    name, result = job.folder.path.name, job.folder.result()
    if result is None:
        raise UserError(f"{name} failed: {job.folder.failure()}")
    scores = {metric: round(result["test"][metric], 4) for metric in METRICS}
    cost = {"examples_seen": result["examples_seen"], "seconds": round(result["seconds"])}
    return {"variant": name} | scores | cost


def define_flags() -> None:
    flags.DEFINE_string("workdir", "runs/ablation", "For the run folders.")
    flags.DEFINE_string("output", str(RESULTS / "ablation.csv"), "The table to write.")


def main(argv: list[str]) -> None:
    workdir, output = Path(flags.FLAGS.workdir), Path(flags.FLAGS.output)
    configs = {name: lte.load_config("addition:quick", SETTING | v) for name, v in VARIANTS.items()}
    configs["paper"] = lte.load_config("addition", PAPER)
    jobs = [Job(resolve(config), workdir / name) for name, config in configs.items()]
    log.info("Training %d variants in %s", len(jobs), workdir)
    train_in_workers(jobs, should_stop=lambda: False)
    write_table(output, [_row(job) for job in jobs])
    print(output)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
