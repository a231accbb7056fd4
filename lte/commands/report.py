"""Writes the tables, figures/ and report.html for a run or a sweep."""

from absl import flags

import lte
from lte.commands.flags import define_task_file
from lte.process import fall_back_to_cpu

FLAGS = flags.FLAGS


def define_flags() -> None:
    flags.DEFINE_string("workdir", None, "A run's or a sweep's folder.", required=True)
    flags.DEFINE_bool("titles", True, "Give figures titles and captions; --notitles for a paper.")
    flags.DEFINE_string("reference", None, "The strategy or arm to pair the others with.")
    flags.DEFINE_float("threshold", None, "Add the examples taken to reach this accuracy (0 to 1).")
    flags.DEFINE_string("metric", "char_accuracy", "Or exact_match: to tune and compare by.")
    define_task_file()


def main(argv: list[str]) -> None:
    fall_back_to_cpu()
    options = FLAGS.titles, FLAGS.reference, FLAGS.threshold, FLAGS.metric
    print(lte.write_report(FLAGS.workdir, *options))
