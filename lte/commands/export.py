"""Writes a run's model as one safetensors file, which predict and evaluate accept."""

import lte
from lte.commands.flags import Flags
from lte.process import cache_compilations


def define(flags: Flags) -> None:
    flags.add_model()
    flags.add("output", ..., "the file to write")


def main(flags: Flags) -> None:
    cache_compilations()
    lte.export_model(flags.load_model(), flags.output)
    print(flags.output)
