"""Prints examples at the config's target difficulty, as JSON Lines."""

import json

from lte.commands.flags import Flags
from lte.inference import examples


def define(flags: Flags) -> None:
    flags.add_config("configs/program.py or program")
    flags.add("count", ..., "how many", "integer")
    flags.add("split", "train", "train, validation or test")


def main(flags: Flags) -> None:
    for example in examples.stream(flags.load_config(), flags.count, flags.split):
        print(json.dumps(example))
