"""Copies a run's small files, with its curves thinned, into experiments/results/."""

import argparse
import json
import shutil
from pathlib import Path

from lte.store.files import read_lines
from lte.store.run_folder import RunFolder

POINTS = 50


def record(source: RunFolder, target: RunFolder) -> None:
    """The copy is a run folder without checkpoints, which `lte report` can draw."""
    target.path.mkdir(parents=True, exist_ok=True)
    shutil.copy(source.config_file, target.path)
    shutil.copy(source.result_file, target.path)
    for log in (source.metrics_file, source.timing_file):
        lines = read_lines(log)
        thinned = lines[:: -(1 + len(lines) // POINTS)][::-1]
        (target.path / log.name).write_text("".join(json.dumps(line) + "\n" for line in thinned))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.record", description=__doc__)
    parser.add_argument("workdir", help="a finished run")
    parser.add_argument("name", help="of the copy")
    arguments = parser.parse_args()
    record(
        RunFolder(arguments.workdir), RunFolder(Path(__file__).parent / "results" / arguments.name)
    )


if __name__ == "__main__":
    main()
