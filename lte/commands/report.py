"""Writes results.csv, figures/ and report.html for a run or a sweep, finished or not."""

from absl import flags

import lte
from lte.commands.flags import define_task_file
from lte.process import fall_back_to_cpu

FLAGS = flags.FLAGS


def define_flags() -> None:
    flags.DEFINE_string("workdir", None, "A run's or a sweep's folder.", required=True)
    flags.DEFINE_bool("titles", True, "Give figures titles and captions; --notitles for a paper.")
    define_task_file()


def main(argv: list[str]) -> None:
    fall_back_to_cpu()
    print(lte.write_report(FLAGS.workdir, FLAGS.titles))
