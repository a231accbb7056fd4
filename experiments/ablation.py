"""What each ingredient of `:fast` contributes: the same small run, with one taken out at a time."""

import argparse
import csv
from pathlib import Path
from typing import Any

import lte
from lte.config import resolve
from lte.process import set_up_process
from lte.reports.figures.style import METRICS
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
PAPER = SETTING | {"model.hidden_size": 64, "train.max_steps": 1000}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.ablation", description=__doc__)
    parser.add_argument("--workdir", type=Path, default="runs/ablation")
    parser.add_argument("--output", type=Path, default="experiments/results/ablation.csv")
    arguments = parser.parse_args(argv)
    set_up_process()
    configs = {name: lte.load_config("addition:quick", SETTING | v) for name, v in VARIANTS.items()}
    configs["paper"] = lte.load_config("addition", PAPER)
    jobs = [Job(resolve(config), arguments.workdir / name) for name, config in configs.items()]
    train_in_workers(jobs, should_stop=lambda: False)
    with arguments.output.open("w") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["variant", *METRICS, "examples_seen", "seconds"])
        for name, job in zip(configs, jobs, strict=True):
            if (result := job.folder.result()) is None:
                raise SystemExit(f"{name} failed: {job.folder.failure()}")
            scores = (round(result["test"][metric], 4) for metric in METRICS)
            writer.writerow([name, *scores, result["examples_seen"], round(result["seconds"])])


if __name__ == "__main__":
    main()
