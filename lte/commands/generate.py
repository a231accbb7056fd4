"""Prints examples at the config's target difficulty, as JSON Lines."""

import json

from absl import flags

from lte.commands.flags import config_from_flags, define_config
from lte.training import examples


def define_flags() -> None:
    define_config("configs/program.py or program")
    flags.DEFINE_integer("count", None, "How many.", required=True)
    flags.DEFINE_string("split", "train", "train (the default), validation or test.")


def main(argv: list[str]) -> None:
    for example in examples.stream(config_from_flags(), flags.FLAGS.count, flags.FLAGS.split):
        print(json.dumps(example))
