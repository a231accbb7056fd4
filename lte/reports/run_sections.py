"""The sections of a single run's report."""

from lte.errors import UserError
from lte.inference.grid import evaluate_grid
from lte.reports import tables
from lte.reports.figures import captions, curves, heatmaps, shares
from lte.reports.page import Page
from lte.reports.results import Entry
from lte.reports.tables import Table
from lte.runs.exporting import load_model

_GRID_EXAMPLES = 200  # In a cell. Where traces are long, the grid's own default is fewer.


def add_run_sections(page: Page, entry: Entry) -> None:
    """Adds the run's curves, its test, and its scores beyond the training range."""
    recipe = captions.describe_runs([entry])
    page.text(recipe)
    page.picture(curves.save_learning_curve(entry.folder, page.titles))
    if curves.has_shares(records := entry.folder.metrics()):
        page.figure(shares.over_time({entry.cell_name: records}, recipe, 1), "shares")
    if result := entry.result:
        page.heading("Test")
        page.text(tables.ending(result | {"cut_short": entry.outcome == "cut short"}))
        summary = result["test"] | result["test_details"]
        for table in (*tables.summary_tables(summary), tables.samples(summary)):
            page.table(table)
    page.heading("Beyond the training range")
    try:
        model = load_model(entry.folder.path)
        count = None if model.reads_any_length else _GRID_EXAMPLES
        grid = evaluate_grid(model, count=count, generator="own")  # As its test above is.
    except UserError as error:
        page.text(f"Not measured: {error}.")
    else:
        picture = heatmaps.generalization(entry.config, grid)
        page.figure(picture, "generalization")
        for table in tables.summary_tables(grid)[: 1 if entry.result else None]:
            page.table(table, folded=True)
    page.table(Table("Settings", ["key", "value"], list(entry.settings.items())), folded=True)
