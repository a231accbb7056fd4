"""Scores a model on a data file, or over a length x nesting grid that reaches past its training."""

import json
import sys
from pathlib import Path

import lte
from lte import cli
from lte.config.files import axis_values
from lte.errors import UserError
from lte.log import log
from lte.process import set_up_process
from lte.reporting import tables


def _parser() -> cli.Parser:
    parser = cli.Parser("evaluate", __doc__)
    parser.add_model()
    add = parser.add_argument
    add("--data", metavar="FILE", help="JSON Lines, CSV or TSV with a program column; - is stdin")
    add("--json", action="store_true", help="print one JSON object, not tables")
    add("--lengths", metavar="1,2,...", help="the grid's lengths (default: to two past training)")
    add("--nestings", metavar="1,2,...", help="the grid's nestings (default: to two past training)")
    add("--count", type=int, metavar="N", help="test examples in each cell (default: 500)")
    add(
        "--figure",
        metavar="FILE",
        help="the grid's heatmap, PNG or PDF (default: generalization.png)",
    )
    return parser


def _figure_path(figure: str | None, workdir: str | None) -> Path:
    folder = Path(workdir) if workdir and Path(workdir, "config.json").exists() else Path()
    path = Path(figure) if figure else folder / "generalization.png"
    if path.suffix not in (".png", ".pdf", ".svg"):
        raise UserError(f"--figure must end in .png, .pdf or .svg, not {path.name!r}")
    return path


def main(argv: cli.Arguments = None) -> int:
    given = _parser().parse(argv)
    if given.data and (given.lengths or given.nestings or given.count or given.figure):
        raise UserError("--lengths, --nestings, --count and --figure are for the grid, not --data")
    figure = _figure_path(given.figure, given.workdir)
    set_up_process()
    model = lte.load_model(given.workdir, given.best)
    if given.data:
        summary = lte.evaluate_data(model, given.data)
    else:
        lengths = given.lengths and axis_values("sweep.lengths", given.lengths)
        nestings = given.nestings and axis_values("sweep.nestings", given.nestings)
        summary = lte.evaluate_grid(
            model, lengths, nestings, 500 if given.count is None else given.count
        )
    text = "\n\n".join(table.as_text() for table in tables.summary_tables(summary))
    print(json.dumps(summary) if given.json else text)
    if not given.data:
        from lte.reporting import heatmaps, style  # Matplotlib is slow to import.

        drawn = heatmaps.generalization(model.config, summary)
        log.info("Heatmap: %s", style.save(drawn, figure.with_suffix(""), [figure.suffix[1:]]))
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


if __name__ == "__main__":
    sys.exit(cli.run(main))
