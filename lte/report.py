"""Writes results.csv, figures/ and report.html for a run or a sweep, finished or not."""

import sys

import lte
from lte import cli
from lte.process import set_up_process


def main(argv: cli.Arguments = None) -> None:
    parser = cli.Parser("report", __doc__)
    parser.add_argument("--workdir", required=True, metavar="DIR", help="a run's or sweep's folder")
    arguments = parser.parse(argv)
    set_up_process()
    print(lte.write_report(arguments.workdir))


if __name__ == "__main__":
    sys.exit(cli.run(main))
