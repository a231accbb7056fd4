"""Trains one model. The same command again resumes it."""

import sys

import lte
from lte import cli
from lte.config import resolve
from lte.process import set_up_process
from lte.reporting import tables


def main(argv: cli.Arguments = None) -> None:
    parser = cli.Parser("train", __doc__)
    parser.add_config("configs/program.py:quick or program:quick")
    parser.add_argument("--workdir", metavar="DIR", help="the run's folder (default: under runs/)")
    arguments = parser.parse(argv)
    config = resolve(parser.config(arguments))
    set_up_process()
    result = lte.train(config, arguments.workdir)
    print(tables.result_text(result))


if __name__ == "__main__":
    sys.exit(cli.run(main))
