"""Scores a model on a data file, or over a length x nesting grid that reaches past its training."""

import json
from pathlib import Path
from typing import Any

from absl import flags

import lte
from lte.commands.flags import define_model, model_from_flags
from lte.config.files import axis_values
from lte.errors import UserError
from lte.log import log
from lte.reports import tables
from lte.reports.outputs import check_figure
from lte.runs import files

FLAGS = flags.FLAGS
_FOR_DATA = "program_column", "target_column", "split", "predictions"
_FOR_GRID = "lengths", "nestings", "count", "figure"
_NOTES = {  # For each count in a file's summary that is not zero.
    "left_out": "Rows that the model trained on, left out: %d. --split=all scores them too.",
    "in_training_split": "Rows in our training split, which the model may have seen: %d.",
    "unlike_training": "Rows unlike the training examples: %d. lte predict says how.",
    "target_mismatches": "Stated targets that are wrong: %d. The true values were used.",
}


def define_flags() -> None:
    define_model()
    flags.DEFINE_string("data", None, "A file of programs: JSON, CSV, TSV or sums; - is stdin.")
    flags.DEFINE_string("program_column", None, "Its column of programs; a.b for nested JSON.")
    flags.DEFINE_string("target_column", None, "Its column of answers.")
    flags.DEFINE_string("split", None, "train, validation, test or all (default: untrained rows).")
    flags.DEFINE_string("predictions", None, "A file for every row's prediction, as JSON Lines.")
    flags.DEFINE_bool("json", False, "Print one JSON object, not tables.")
    flags.DEFINE_string("lengths", None, "The grid's, as 1,2,... (default: to two past training).")
    flags.DEFINE_string("nestings", None, "The grid's (default: to two past training).")
    flags.DEFINE_integer("count", 500, "Test examples in each grid cell (default: 500).")
    flags.DEFINE_string("figure", None, "The heatmap, PNG or PDF (default: generalization.png).")


def _print(summary: dict[str, Any]) -> None:
    text = "\n\n".join(table.as_text() for table in tables.summary_tables(summary))
    print(json.dumps(summary) if FLAGS.json else text)


def _evaluate_file() -> None:
    output, lines = FLAGS.predictions and files.local_path(FLAGS.predictions), list[str]()
    if output:
        files.check_ours(output, b'"scored": ')
    summary = lte.evaluate_data(
        model_from_flags(), FLAGS.data, FLAGS.program_column, FLAGS.target_column, FLAGS.split,
        on_row=(lambda row: lines.append(json.dumps(row) + "\n")) if output else None,
    )  # fmt: skip
    _print(summary)
    if output:
        files.write_whole(output, "".join(lines))
    if not summary["stated_targets"]:
        log.info("No `target` column or key was found, so there were no stated targets to check.")
    for name, note in _NOTES.items():
        if summary[name]:
            log.warning(note, summary[name])
    if count := summary["bad_rows"]:
        raise UserError(f"bad rows, named above and left out of these scores: {count}")


def _evaluate_grid() -> None:
    from lte.reports.figures import heatmaps, style  # Matplotlib is slow to import.

    source = Path(FLAGS.model or FLAGS.workdir or "")
    folder = source if (source / "config.json").exists() else Path()
    figure = Path(FLAGS.figure or folder / "generalization.png")
    if figure.suffix not in (".png", ".pdf", ".svg"):
        raise UserError(f"--figure must end in .png, .pdf or .svg, not {figure.name!r}")
    may_be_old = figure.stem == "generalization"
    check_figure(figure, may_be_old)
    lengths = FLAGS.lengths and axis_values("sweep.lengths", FLAGS.lengths)
    nestings = FLAGS.nestings and axis_values("sweep.nestings", FLAGS.nestings)
    model = model_from_flags()
    summary = lte.evaluate_grid(model, lengths, nestings, FLAGS.count)
    _print(summary)
    if count := sum(cell["left_out"] for cell in summary["cells"]):
        log.warning("Examples that are rows of the model's training file, left out: %d.", count)
    drawn = heatmaps.generalization(model.config, summary)
    style.save(drawn, figure.with_suffix(""), [figure.suffix[1:]], may_be_old=may_be_old)
    log.info("Heatmap: %s", figure)


def main(argv: list[str]) -> None:
    for name in _FOR_GRID if FLAGS.data else _FOR_DATA:
        if FLAGS[name].present:
            raise UserError(f"--{name} {'is for the grid, not' if FLAGS.data else 'needs'} --data")
    if FLAGS.data:
        _evaluate_file()
    else:
        _evaluate_grid()
