"""Runs the hidden state allocation experiment, and writes its measures at every check."""

import itertools
from pathlib import Path

from absl import flags

from experiments.paper.allocation import training
from experiments.record import RESULTS, write_table
from lte.commands import absl_app
from lte.errors import UserError
from lte.log import log

SEEDS = 0, 1, 2


def define_flags() -> None:
    flags.DEFINE_string("output", str(RESULTS / "allocation.csv"), "The table to write.")


def main(argv: list[str]) -> None:
    output = Path(flags.FLAGS.output)
    if not output.parent.is_dir():
        raise UserError(f"there is no folder {output.parent}")
    rows = []
    for (strategy, rises), seed in itertools.product(training.ARMS, SEEDS):
        log.info("%s, %s, seed %d", strategy, "rising" if rises else "no level change", seed)
        rows += training.observe(training.configure(strategy, seed), rises)
    write_table(output, rows)
    print(output)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
