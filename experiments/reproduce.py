"""Trains studies, and records their results in experiments/results/. The same command resumes."""

import argparse
import sys
from pathlib import Path

import lte
from experiments.record import RESULTS, record_sweep
from experiments.studies import STUDIES
from lte import cli
from lte.errors import UserError, unknown
from lte.process import set_up_process


def reproduce(name: str, workdir: Path, results: Path) -> None:
    for spec, overrides in STUDIES[name]:
        outcome = lte.run_sweep(lte.load_config(spec, overrides), workdir / name)
        record_sweep(workdir / name, results / name)
        for path, cause in outcome.failed.items():
            raise UserError(f"{path} failed: {cause}")


def main(argv: cli.Arguments = None) -> None:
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
        reproduce(name, arguments.workdir, arguments.results)
        print(arguments.results / name / "results.csv")


if __name__ == "__main__":
    sys.exit(cli.run(main))
