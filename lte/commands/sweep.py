"""Trains a grid of runs, then writes its report. The same command again resumes it."""

import lte
from lte.commands.flags import Flags
from lte.errors import UserError
from lte.process import cache_compilations
from lte.runs.workdir import opened


def define(flags: Flags) -> None:
    flags.add_config("configs/figure4.py:cpu or figure4:cpu")
    flags.add("workdir", None, "the sweep's folder, or gs://... (default: under runs/)")
    flags.add("dry_run", False, "list the runs and the expected cost; write nothing", "bool")
    flags.add("launcher", "auto", "auto, stack, workers or slurm")
    flags.add("width", 0, "runs in a stack or Slurm task, or workers; 0 picks", "integer")
    flags.add("max_minutes", 0.0, "save and stop after this long; 0 for no limit", "float")
    flags.add("distributed", False, "divide the runs among jax.distributed's hosts", "bool")
    flags.add("slurm", [], "a Slurm option, such as partition=gpu or time=600", "multi_string")


def main(flags: Flags) -> int:
    config = flags.load_config()
    for option in flags.slurm:
        if "=" not in option:
            raise UserError(f"--slurm expected KEY=VALUE, not {option!r}")
    options = dict(option.split("=", 1) for option in flags.slurm)
    launch = lte.Launch(flags.launcher, flags.width, flags.max_minutes, flags.distributed, options)
    if flags.dry_run:
        from lte.commands import dry_run
        from lte.sweeps.plan import make_plan

        with opened(flags.workdir) as place:
            dry_run.show_sweep(make_plan(config, place.folder), place, launch)
        return 0
    cache_compilations()
    outcome = lte.run_sweep(config, flags.workdir, launch)
    for path, cause in outcome.failed.items():
        print(f"failed: {path.name}: {cause}")
    counts = len(outcome.done), len(outcome.failed), len(outcome.unfinished)
    advice = " The same command resumes." if outcome.unfinished else ""
    print("Runs: {} done, {} failed, {} unfinished.".format(*counts) + advice)
    print(f"Report: {outcome.report}")
    return 1 if outcome.failed else 3 if outcome.unfinished else 0
