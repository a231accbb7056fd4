"""Prints examples as JSON Lines: at the config's target difficulty, or in each cell of a grid."""

import json
from collections.abc import Iterator
from typing import Any

from absl import flags

from lte.commands.flags import config_from_flags, define_config
from lte.config import resolve
from lte.config.files import axis_values
from lte.data.sampling import Example, grid_cells, held_out
from lte.errors import UserError
from lte.training import examples

FLAGS = flags.FLAGS


def define_flags() -> None:
    define_config("addition, imperative or program (the default)", default="program")
    flags.DEFINE_integer("count", None, "How many, or in a grid, how many a cell.", required=True)
    flags.DEFINE_string("split", "train", "train (the default), validation or test.")
    flags.DEFINE_string("lengths", None, "A grid's, as 4,5,6. Its examples are those of evaluate.")
    flags.DEFINE_string("nestings", None, "A grid's, as 1,2,3.")


def main(argv: list[str]) -> None:
    config = resolve(config_from_flags())
    task = config.task.generator
    rows: Iterator[Example]
    if FLAGS.lengths or FLAGS.nestings:
        if config.seed or config.task.data:
            flag = "--config.seed=0" if config.seed else "--config.task.data="
            raise UserError(
                "a grid has the same generated examples for every model, whatever the seed or "
                f"task.data: give {flag}, or leave out --lengths and --nestings"
            )
        lengths = axis_values("sweep.lengths", FLAGS.lengths or config.task.length)
        nestings = axis_values("sweep.nestings", FLAGS.nestings or config.task.nesting)
        cells = grid_cells(task, lengths, nestings, FLAGS.count)
        rows = (row for at in cells for row in held_out(task, at, FLAGS.split, FLAGS.count).rows())
    else:
        rows = examples.stream(config, FLAGS.count, FLAGS.split)
    for row in rows:
        statements = task.statements(row["program"])
        more: dict[str, Any] = {} if statements is None else {"statements": statements}
        if config.task.trace and task.trace:
            steps = [{"step": own[0], "value": own[1]} for own in task.trace.steps(row["program"])]
            more |= {"trace": task.trace.write(row["program"]), "steps": steps}
        print(json.dumps({**row, **more}))
