"""Trains one model. The same command again resumes it."""

import lte
from lte.commands.flags import Flags
from lte.config import resolve
from lte.process import cache_compilations
from lte.reports import tables


def define(flags: Flags) -> None:
    flags.add_config("configs/program.py:quick or program:quick")
    flags.add("workdir", None, "the run's folder (default: under runs/)")
    flags.add("dry_run", False, "show the config and the expected cost; write nothing", "bool")


def main(flags: Flags) -> None:
    config = resolve(flags.load_config())
    if flags.dry_run:
        from lte.commands import dry_run

        dry_run.show_run(config, flags.workdir)
        return
    cache_compilations()
    print(tables.result_text(lte.train(config, flags.workdir)))
