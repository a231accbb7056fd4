"""Writes results.csv, figures/ and report.html for a run or a sweep, finished or not."""

import lte
from lte.commands.flags import Flags
from lte.process import cache_compilations


def define(flags: Flags) -> None:
    flags.add("workdir", ..., "a run's or a sweep's folder")
    flags.add("titles", True, "give figures titles and captions; --notitles for a paper", "bool")
    flags.add_task_file()


def main(flags: Flags) -> None:
    cache_compilations()
    print(lte.write_report(flags.workdir, flags.titles))
