"""Scores a model on a data file, or over a length x nesting grid that reaches past its training.

Given a sweep's folder for --model, it scores every run, and averages over the seeds.
With --prediction_column, it scores the answers that are in the file, and loads no model.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

import lte
from lte.commands.flags import define_model, model_from_flags
from lte.config.files import axis_values
from lte.errors import UserError
from lte.log import log
from lte.process import fall_back_to_cpu
from lte.reports import tables
from lte.reports.outputs import FIGURE_SIGNATURE, free_stem
from lte.runs import files
from lte.runs.bucket import open_workdir
from lte.runs.workdir import Workdir

FLAGS = flags.FLAGS
_FOR_DATA = (
    "program_column", "target_column", "prediction_column", "rows", "by", "extract", "split",
    "predictions",
)  # fmt: skip
_FOR_GRID = "lengths", "nestings", "count", "generator", "figure"
_MAX_DRAWN_GROUPS = 24
_NOTES = {  # For each count in a file's summary that is not zero.
    "left_out": "Rows that the model trained on, left out: %d. --split=all scores them too.",
    "in_training_split": "Rows in our training split, which the model may have seen: %d.",
    "unlike_training": "Rows unlike the training examples: %d. lte predict says how.",
    "declined": "Valid programs that the model cannot take, counted as wrong: %d.",
    "unreadable_answers": "Answers that are empty or not just a whole number, so not exact: %d.",
    "rounded_answers": "Answers that were rounded, perhaps by a spreadsheet, counted as wrong: %d.",
    "conflicting_repeats": "Rows that repeat a program with another answer: %d. The scores blend "
    "them. If they are from several models or filters, --by=COLUMN scores each apart.",
    "target_mismatches": "Stated targets that are wrong: %d. The true values were used.",
}


class _Evaluation(NamedTuple):
    """The scores of a model, of a column of answers, or of a sweep."""

    summary: dict[str, Any]
    tables: list[tables.Table]
    draw: Callable[[], Any]  # Returns the figure. Only this imports Matplotlib, which is slow.


def define_flags() -> None:
    define_model()
    flags.DEFINE_string("data", None, "A file of programs: JSON, CSV, TSV or sums; - is stdin.")
    flags.DEFINE_string("program_column", None, "Its column of programs, by name or JMESPath.")
    flags.DEFINE_string("target_column", None, "Its column of true answers.")
    flags.DEFINE_string("prediction_column", None, "Its column of some model's answers, to score.")
    flags.DEFINE_string("rows", None, "Its array of rows, if it is JSON with several.")
    flags.DEFINE_string("by", None, "A column whose values are scored apart, such as model.")
    flags.DEFINE_string("extract", None, "A regular expression for the answer in a reply.")
    flags.DEFINE_string("split", None, "train, validation, test or all (default: untrained rows).")
    flags.DEFINE_string("predictions", None, "A file for every row's prediction, as JSON Lines.")
    flags.DEFINE_bool("json", False, "Print one JSON object, not tables.")
    flags.DEFINE_string("lengths", None, "The grid's, as 1,2,... (default: to past training).")
    flags.DEFINE_string("nestings", None, "The grid's (default: to past training).")
    flags.DEFINE_integer("count", None, "Test examples in each grid cell (default: 500 or 50).")
    flags.DEFINE_string("generator", "paper", "The grid's programs: paper, own or imperative.")
    flags.DEFINE_string("figure", None, "The heatmap, PNG or PDF (default: generalization.png).")


def _figure_path() -> Path:
    if not FLAGS.figure:
        source = Path(FLAGS.model or FLAGS.workdir or "")
        is_ours = any((source / name).exists() for name in ("config.json", "sweep.json"))
        return Path(f"{free_stem((source if is_ours else Path()) / 'generalization', ['png'])}.png")
    figure = files.local_path(FLAGS.figure)
    if figure.suffix not in (".png", ".pdf", ".svg"):
        raise UserError(f"--figure must end in .png, .pdf or .svg, not {figure.name!r}")
    files.check_ours(figure, FIGURE_SIGNATURE)
    return figure


def _score(model: Any, on_row: Callable[[dict], object]) -> dict[str, Any]:
    if FLAGS.predictions:
        from lte.user_data import listing  # JAX is slow to import.

        inputs = [FLAGS.data] if FLAGS.prediction_column else [FLAGS.data, model.config.task.data]
        files.check_ours(files.local_path(FLAGS.predictions), listing.SIGNATURE, inputs)
    if FLAGS.data:
        names = "program_column", "target_column", "split", "rows", "by", "extract"
        options = {name: FLAGS[name].value for name in names}
        options["on_row"] = on_row if FLAGS.predictions else None
        return lte.evaluate_data(model, FLAGS.data, **options)
    lengths = FLAGS.lengths and axis_values("sweep.lengths", FLAGS.lengths)
    nestings = FLAGS.nestings and axis_values("sweep.nestings", FLAGS.nestings)
    return lte.evaluate_grid(model, lengths, nestings, FLAGS.count, FLAGS.generator)


def _evaluate_model(rows: list[dict]) -> _Evaluation:
    model = model_from_flags()
    summary = _score(model, rows.append)

    def draw() -> Any:
        from lte.reports.figures import heatmaps

        return heatmaps.generalization(model.config, summary)

    return _Evaluation(summary, tables.summary_tables(summary), draw)


def _evaluate_column(rows: list[dict]) -> _Evaluation:
    from lte.inference.outsider import Outsider

    if FLAGS.model or FLAGS.workdir:
        raise UserError("--prediction_column scores the file's own answers, and takes no --model")
    summary = _score(Outsider(FLAGS.prediction_column), rows.append)
    if FLAGS.figure and "cells" not in summary:
        raise UserError("--figure needs the rows' length and nesting, as lte generate writes them")
    summary["model"] = f"column {FLAGS.prediction_column!r} of {FLAGS.data}"
    groups = summary.get("groups", {FLAGS.prediction_column: summary})
    grids = [own | {"model": value or "(blank)"} for value, own in groups.items() if "cells" in own]
    if FLAGS.figure and len(grids) > _MAX_DRAWN_GROUPS:
        raise UserError(f"--figure draws up to {_MAX_DRAWN_GROUPS} groups, not {len(grids):,}")

    def draw() -> Any:
        from lte.reports.figures import heatmaps

        return heatmaps.side_by_side(grids, summary)

    return _Evaluation(summary, tables.summary_tables(summary), draw)


def _evaluate_sweep(storage: Workdir, rows: list[dict]) -> _Evaluation:
    from lte.reports import sweep_scores

    if FLAGS.by:
        raise UserError("a sweep's groups are its settings, so --by needs one run as --model")
    if FLAGS.data == "-":
        raise UserError("every run of a sweep reads --data, so it must be a file")
    fall_back_to_cpu()

    def score(model: "lte.Model", name: str) -> dict[str, Any]:
        return _score(model, lambda row: rows.append({"run": name} | row))

    summary = sweep_scores.evaluate_sweep(storage, score, FLAGS.best)
    summary["model"] = FLAGS.model or FLAGS.workdir

    def draw() -> Any:
        from lte.reports.figures.variants import by_length

        scores: dict[str, list] = {}
        for run in summary["runs"]:
            cells = {(own["length"], own["nesting"]): own["char_accuracy"] for own in run["cells"]}
            scores.setdefault(run["settings"] or "the model", []).append(cells)
        count = max(own["examples"] for run in summary["runs"] for own in run["cells"])
        caption = f"Up to {count:,} test examples a point. {sweep_scores.generators(summary)}"
        return by_length(scores, "char_accuracy", caption)

    return _Evaluation(summary, [sweep_scores.table(summary)], draw)


def _evaluate(rows: list[dict]) -> _Evaluation:
    """Scores whatever the flags name. With --predictions, `rows` gets a description of each row."""
    with open_workdir(FLAGS.model or FLAGS.workdir) as storage:
        storage.pull()
        if FLAGS.prediction_column:
            return _evaluate_column(rows)
        if storage.folder and (files.local_path(storage.folder) / "sweep.json").exists():
            return _evaluate_sweep(storage, rows)
        return _evaluate_model(rows)


def _log_notes(summary: dict[str, Any]) -> None:
    """Says what a reader of the scores should know. Bad rows are an error."""
    if not FLAGS.data:
        if count := sum(cell["left_out"] for cell in summary["cells"]):
            log.warning("Examples that are rows of the model's training file, left out: %d.", count)
        return
    if not summary["stated_targets"]:
        log.info("No `target` column or key was found, so there were no stated targets to check.")
    for name, note in _NOTES.items():
        if summary.get(name):
            log.warning(note, summary[name])
    if count := summary["bad_rows"]:
        raise UserError(f"bad rows, named above and left out of these scores: {count}")


def main(argv: list[str]) -> None:
    for name in _FOR_GRID if FLAGS.data else _FOR_DATA:
        if FLAGS[name].present and not (name == "figure" and FLAGS.prediction_column):
            raise UserError(f"--{name} {'is for the grid, not' if FLAGS.data else 'needs'} --data")
    figure = _figure_path() if FLAGS.figure or not FLAGS.data else None
    rows: list[dict] = []
    summary, shown, draw = _evaluate(rows)
    is_default = not (FLAGS.model or FLAGS.workdir or FLAGS.prediction_column)
    name = summary["model"] + " (bundled; --model chooses another)" * is_default
    texts = [f"Model: {name}", *(table.as_text() for table in shown)]
    print(json.dumps(summary) if FLAGS.json else "\n\n".join(texts))
    if FLAGS.predictions:
        text = "".join(json.dumps(row) + "\n" for row in rows)
        files.write_whole(files.local_path(FLAGS.predictions), text)
    if figure:
        from lte.reports.figures import style

        style.save(draw(), figure.with_suffix(""), [figure.suffix[1:]])
        log.info("Figure: %s", figure)
    runs = summary.get("runs", [summary])
    _log_notes(max(runs, key=lambda run: run["declined"]))
