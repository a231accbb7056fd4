"""Trains a grid of runs, then writes its report. The same command again resumes it."""

import argparse
import collections
import sys
from typing import TYPE_CHECKING

import lte
from lte import cli
from lte.process import set_up_process

if TYPE_CHECKING:
    from lte.sweeps.launch import Outcome
    from lte.sweeps.plan import Plan


def _option(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key, value


def _parser() -> cli.Parser:
    parser = cli.Parser("sweep", __doc__)
    parser.add_config("configs/figure4.py:cpu or figure4:cpu")
    add = parser.add_argument
    add("--workdir", metavar="DIR", help="the sweep's folder (default: under runs/)")
    add("--dry_run", action="store_true", help="list the runs and which are done; write nothing")
    add("--launcher", default="auto", help="auto (default), stack, workers or slurm")
    add(
        "--width",
        type=int,
        default=0,
        metavar="N",
        help="runs in a stack or Slurm task, or workers",
    )
    add("--max_minutes", type=float, default=0.0, metavar="M", help="save and stop after this long")
    add("--distributed", action="store_true", help="divide the runs among jax.distributed's hosts")
    add("--slurm", type=_option, action="append", default=[], metavar="KEY=VALUE",
        help="a Slurm option, such as partition=gpu or time=600; may be repeated")  # fmt: skip
    return parser


def _print_plan(plan: "Plan") -> None:
    plan.check_folder()
    statuses = [job.status for job in plan.jobs]
    for job, status in zip(plan.jobs, statuses, strict=True):
        print(f"{status:8}{job.path.name}  {plan.extra_axes(job)}".rstrip())
    counts = ", ".join(f"{n} {status}" for status, n in collections.Counter(statuses).items())
    print(f"{len(statuses)} runs in {plan.root}: {counts}", file=sys.stderr)


def _print_outcome(outcome: "Outcome") -> None:
    for path, cause in outcome.failed.items():
        print(f"failed: {path.name}: {cause}")
    counts = len(outcome.done), len(outcome.failed), len(outcome.unfinished)
    advice = " The same command resumes." * bool(outcome.unfinished)
    print("Runs: {} done, {} failed, {} unfinished.".format(*counts) + advice)
    print(f"Report: {outcome.report}")


def main(argv: cli.Arguments = None) -> int:
    parser = _parser()
    given = parser.parse(argv)
    config = parser.config(given)
    if given.dry_run:
        from lte.sweeps.plan import make_plan

        _print_plan(make_plan(config, given.workdir))
        return 0
    set_up_process()
    launch = lte.Launch(
        given.launcher, given.width, given.max_minutes, given.distributed, dict(given.slurm)
    )
    outcome = lte.run_sweep(config, given.workdir, launch)
    _print_outcome(outcome)
    return 1 if outcome.failed else 3 if outcome.unfinished else 0


if __name__ == "__main__":
    sys.exit(cli.run(main))
