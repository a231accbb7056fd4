"""How often an imperative program prints the same when its control flow is changed.

Each decision of a run is overruled in turn: an `if` takes its other branch, or a loop takes one
more turn. A program's share is of its own decisions, and the table has the mean over programs.
"""

import numpy as np
from tabulate import tabulate

from lte.data.sampling import held_out
from lte.inference.breakdown import prints_a_literal
from lte.tasks import Difficulty, imperative
from lte.tasks.imperative.sensitivity import ignores
from lte.tasks.language.python import read_python
from lte.tasks.language.running import Run

COUNTS = {Difficulty(1, 2): 2000, Difficulty(6, 8): 2000, Difficulty(6, 100): 200}


def measure(cell: Difficulty, count: int) -> dict[str, float]:
    """Gives the shares of answers that stay the same, and of those that are a literal."""
    shares: dict[str, list[float]] = {"loop": [], "branch": [], "literal": []}
    for row in held_out(imperative.STANDARD, cell, "test", count).rows():
        run = Run(program := read_python(row["program"]))
        same = np.array([ignores(program, run, index) for index in range(len(run.decisions))])
        for kind in set(run.decisions):
            shares[kind].append(same[np.array(run.decisions) == kind].mean())
        shares["literal"].append(prints_a_literal(row["program"], row["target"]))
    return {kind: float(np.mean(own)) for kind, own in shares.items()}


def main() -> None:
    rows = [[*cell, count, *measure(cell, count).values()] for cell, count in COUNTS.items()]
    header = "length", "nesting", "programs", "one more turn", "other branch", "prints a literal"
    print(tabulate(rows, header, floatfmt=".1%"))


if __name__ == "__main__":
    main()
