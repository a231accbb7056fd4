"""Writes a run's model as one safetensors file, which predict and evaluate accept."""

import sys

import lte
from lte import cli
from lte.process import set_up_process


def main(argv: cli.Arguments = None) -> None:
    parser = cli.Parser("export", __doc__)
    parser.add_model()
    parser.add_argument("--output", required=True, metavar="FILE", help="the file to write")
    arguments = parser.parse(argv)
    set_up_process()
    lte.export_model(lte.load_model(arguments.workdir, arguments.best), arguments.output)
    print(arguments.output)


if __name__ == "__main__":
    sys.exit(cli.run(main))
