"""Scores a model on a data file, or over a length x nesting grid that reaches past its training."""

import json
from pathlib import Path

import lte
from lte.commands.flags import Flags
from lte.config.files import axis_values
from lte.errors import UserError
from lte.log import log
from lte.process import cache_compilations
from lte.reports import tables
from lte.reports.outputs import check_figure


def define(flags: Flags) -> None:
    flags.add_model()
    flags.add("data", None, "a file of programs: JSON, CSV, TSV or plain sums; - is stdin")
    flags.add("program_column", None, "the name of the file's column of programs")
    flags.add("target_column", None, "the name of its column of answers")
    flags.add("json", False, "print one JSON object, not tables", "bool")
    flags.add("lengths", None, "the grid's lengths, as 1,2,... (default: to two past training)")
    flags.add("nestings", None, "the grid's nestings (default: to two past training)")
    flags.add("count", None, "test examples in each cell (default: 500)", "integer")
    flags.add("figure", None, "the grid's heatmap, PNG or PDF (default: generalization.png)")


def _figure_path(figure: str | None, workdir: str | None) -> Path:
    folder = Path(workdir) if workdir and Path(workdir, "config.json").exists() else Path()
    path = Path(figure) if figure else folder / "generalization.png"
    if path.suffix not in (".png", ".pdf", ".svg"):
        raise UserError(f"--figure must end in .png, .pdf or .svg, not {path.name!r}")
    return path


def main(flags: Flags) -> int:
    if flags.data and (flags.lengths or flags.nestings or flags.count or flags.figure):
        raise UserError("--lengths, --nestings, --count and --figure are for the grid, not --data")
    if not flags.data and (flags.program_column or flags.target_column):
        raise UserError("--program_column and --target_column need --data")
    figure = _figure_path(flags.figure, flags.model or flags.workdir)
    may_be_old = figure.stem == "generalization"
    if not flags.data:
        check_figure(figure, may_be_old)
    cache_compilations()
    model = flags.load_model()
    if flags.data:
        summary = lte.evaluate_data(model, flags.data, flags.program_column, flags.target_column)
    else:
        lengths = flags.lengths and axis_values("sweep.lengths", flags.lengths)
        nestings = flags.nestings and axis_values("sweep.nestings", flags.nestings)
        summary = lte.evaluate_grid(
            model, lengths, nestings, 500 if flags.count is None else flags.count
        )
    text = "\n\n".join(table.as_text() for table in tables.summary_tables(summary))
    print(json.dumps(summary) if flags.json else text)
    if not flags.data:
        from lte.reports.figures import heatmaps, style  # Matplotlib is slow to import.

        drawn = heatmaps.generalization(model.config, summary)
        style.save(drawn, figure.with_suffix(""), [figure.suffix[1:]], may_be_old=may_be_old)
        log.info("Heatmap: %s", figure)
        return 0
    if not summary["stated_targets"]:
        log.info("No `target` column or key was found, so there were no stated targets to check.")
    if count := summary["unlike_training"]:
        log.warning("Rows unlike the training examples: %d. lte predict says how.", count)
    if count := summary["target_mismatches"]:
        log.warning("Stated targets that are wrong: %d. The true values were used.", count)
    if count := summary["bad_rows"]:
        raise UserError(f"bad rows, named above and left out of these scores: {count}")
    return 0
