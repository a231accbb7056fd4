"""Writes a run's model as one safetensors file, which predict and evaluate accept."""

from absl import flags

import lte
from lte.commands.flags import define_model, model_from_flags


def define_flags() -> None:
    define_model()
    flags.DEFINE_string("output", None, "The file to write.", required=True)


def main(argv: list[str]) -> None:
    lte.export_model(model_from_flags(), flags.FLAGS.output)
    print(flags.FLAGS.output)
