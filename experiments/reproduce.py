"""Trains studies, and records their results in experiments/results/. The same command resumes."""

import argparse
import sys
from pathlib import Path

import lte
from experiments.record import RESULTS, record
from experiments.studies import STUDIES
from lte.commands.launcher import exit_status
from lte.config import read_config
from lte.errors import UserError, unknown
from lte.process import set_up_process
from lte.runs import files
from lte.sweeps.plan import make_plan


def _check_copy(name: str, workdir: Path, copy: Path) -> None:
    """Runs of other settings would be drawn as if they were more seeds."""
    if copy.resolve() == workdir.resolve():
        raise UserError("--results and --workdir must be different folders")
    plans = (make_plan(lte.load_config(*sweep), workdir) for sweep in STUDIES[name])
    planned = {job.config for plan in plans for job in plan.jobs}
    stored = files.read_lines(copy / "runs.jsonl")
    if others := [run for run in stored if read_config(run["settings"]) not in planned]:
        raise UserError(
            f"{copy} holds {len(others)} runs that are not of this study, such as "
            f"{others[0]['run']}: remove them, or choose another --results"
        )


def reproduce(name: str, workdir: Path, copy: Path) -> None:
    _check_copy(name, workdir, copy)
    for sweep in STUDIES[name]:
        outcome = lte.run_sweep(lte.load_config(*sweep), workdir)
        record(files.local_path(workdir), copy)
        if outcome.failed:
            raise UserError("\n".join(f"{p} failed: {why}" for p, why in outcome.failed.items()))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.reproduce", description=__doc__)
    parser.add_argument("studies", nargs="+", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--workdir", type=Path, default="runs", help="for the whole run folders")
    parser.add_argument("--results", type=Path, default=RESULTS, help="for the small copies")
    arguments = parser.parse_args(argv)
    for name in arguments.studies:
        if name not in STUDIES:
            raise unknown("study", name, STUDIES)
    set_up_process()
    for name in arguments.studies:
        reproduce(name, arguments.workdir / name, arguments.results / name)
        print(arguments.results / name / "results.csv")


if __name__ == "__main__":
    sys.exit(exit_status(main))
