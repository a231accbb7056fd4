"""Prints examples at the config's target difficulty, as JSON Lines."""

import json
import sys

from lte import cli, examples


def main(argv: cli.Arguments = None) -> None:
    parser = cli.Parser("generate", __doc__)
    parser.add_config("configs/program.py or program")
    parser.add_argument("--count", type=int, required=True, metavar="N", help="how many")
    parser.add_argument("--split", default="train", help="train (default), validation or test")
    arguments = parser.parse(argv)
    for example in examples.stream(parser.config(arguments), arguments.count, arguments.split):
        print(json.dumps(example))


if __name__ == "__main__":
    sys.exit(cli.run(main))
