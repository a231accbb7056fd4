"""Runs the hidden state allocation experiment, and writes its measures at every check."""

import argparse
import itertools
import sys
from pathlib import Path

from experiments.allocation import training
from experiments.record import RESULTS, write_table
from lte.commands.launcher import exit_status
from lte.log import log
from lte.process import set_up_process

SEEDS = 0, 1, 2


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.allocation", description=__doc__)
    parser.add_argument("--output", type=Path, default=RESULTS / "allocation.csv")
    output = parser.parse_args(argv).output
    if not output.parent.is_dir():
        parser.error(f"there is no folder {output.parent}")
    set_up_process()
    rows = []
    for (strategy, rises), seed in itertools.product(training.ARMS, SEEDS):
        log.info("%s, %s, seed %d", strategy, "rising" if rises else "no level change", seed)
        rows += training.observe(training.configure(strategy, seed), rises)
    write_table(output, rows)
    print(output)


if __name__ == "__main__":
    sys.exit(exit_status(main))
