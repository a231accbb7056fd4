"""The report of a run or a sweep, finished or not."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lte.errors import UserError
from lte.inference.grid import evaluate_grid
from lte.reports import results, tables
from lte.reports.figures import curves, heatmaps, shares, style
from lte.reports.figures.paper import (
    by_strategy,
    figure_number,
    group,
    paper_figures,
    plotted_keys,
    scheme,
)
from lte.reports.page import Page
from lte.reports.results import Entry
from lte.reports.tables import Table
from lte.runs import files
from lte.runs.exporting import load_model
from lte.runs.status import Status

MAX_VARIANTS = 6  # Sets of figures, when a sweep varies more than the figures plot.
MAX_SETTINGS = 28  # With curves and samples, in each set.
_GRID_EXAMPLES = 200


def _run_sections(page: Page, entry: Entry, figures: Path) -> None:
    page.text(style.describe(entry.config))
    page.picture(curves.save_learning_curve(entry.folder))
    if curves.has_shares(records := entry.folder.metrics()):
        figure = shares.over_time({_setting(entry): records}, style.describe(entry.config), 1)
        page.picture(style.save(figure, figures / "shares"))
    if result := entry.result:
        page.heading("Test")
        page.text(tables.ending(result))
        summary = result["test"] | result["test_details"]
        for table in (*tables.summary_tables(summary), tables.samples(summary)):
            page.table(table)
    page.heading("Beyond the training range")
    try:
        grid = evaluate_grid(load_model(entry.folder.path), count=_GRID_EXAMPLES)
    except UserError as error:
        page.text(f"Not measured: {error}.")
    else:
        picture = heatmaps.generalization(entry.config, grid)
        page.picture(style.save(picture, figures / "generalization"))
        for table in tables.summary_tables(grid)[: 1 if entry.result else None]:
            page.table(table, folded=True)
    page.table(Table("Settings", ["key", "value"], list(entry.settings.items())), folded=True)


def _setting(entry: Entry) -> str:
    task = entry.config.task
    figure = figure_number(task.name)
    if figure == 7:
        return f"length {task.length}, {scheme(entry)}"
    return f"length {task.length}" + (f", nesting {task.nesting}" if figure == 4 else "")


def _sample_table(name: str, runs: dict[str, Entry | None]) -> Table:
    """Runs of one setting share a test set, so their samples are the same programs."""
    answers: list[list[dict[str, str]]] = [
        run.result["test_details"]["samples"] if run and run.result else [] for run in runs.values()
    ]
    rows = [
        [
            sample["program"],
            sample["target"],
            *(_verdict(samples[index]) if samples else "missing" for samples in answers),
        ]
        for index, sample in enumerate(next((samples for samples in answers if samples), []))
    ]
    return Table(name, ["program", "prints", *runs], rows)


def _verdict(sample: dict[str, str]) -> str:
    return f"{sample['prediction']} {'✓' if sample['prediction'] == sample['target'] else '✗'}"


def _variant_sections(
    page: Page, entries: Sequence[Entry], label: str, figures: Path, suffix: str
) -> None:
    caption = style.describe(entries[0].config) + (f" With {label}." if label else "")
    plotted = plotted_keys(entries[0].config.task.name)
    if following := [key for key in results.varying_keys(entries) if key not in plotted]:
        caption += f" These follow the axes, and differ between runs: {', '.join(following)}."
    if changed := sum(bool(e.result and e.result.get("budget_changed_at")) for e in entries):
        caption += f" {changed} runs began under another budget's schedule."
    for name, figure in paper_figures(entries, caption):
        if not name.endswith("_exact"):
            page.heading(f"Figure {name.removeprefix('figure')}" + (f" ({label})" if label else ""))
        page.picture(style.save(figure, figures / (name + suffix)))

    settings = list(group(entries, _setting).items())
    page.heading("Learning curves and sample answers")
    if len(settings) > MAX_SETTINGS:
        page.text(f"For {MAX_SETTINGS} of the {len(settings)} settings, evenly spaced.")
        settings = [settings[i] for i in np.linspace(0, len(settings) - 1, MAX_SETTINGS, dtype=int)]
    strategies = list(by_strategy(entries))
    first_seeds = {
        name: {strategy: by_strategy(runs).get(strategy, [None])[0] for strategy in strategies}
        for name, runs in settings
    }
    records = {
        name: {strategy: run.folder.metrics() if run else [] for strategy, run in runs.items()}
        for name, runs in first_seeds.items()
    }
    columns = 3 if len(settings) % 3 == 0 and len(settings) < 12 else min(4, len(settings))
    figure = curves.compare(records, caption, columns)
    page.picture(style.save(figure, figures / f"curves{suffix}"))
    self_chosen = {
        f"{name}: {strategy}": run
        for name in records
        for strategy, run in records[name].items()
        if curves.has_shares(run)
    }
    if self_chosen:
        figure = shares.over_time(self_chosen, f"{caption} First seed only.", columns)
        page.picture(style.save(figure, figures / f"shares{suffix}"))
    for index, (name, runs) in enumerate(first_seeds.items()):
        page.table(_sample_table(name, runs), folded=index > 0)


def _sweep_sections(page: Page, entries: Sequence[Entry], figures: Path) -> None:
    def variant(entry: Entry) -> str:
        keys = (key for key in varying if key not in plotted_keys(entry.config.task.name))
        return ", ".join(f"{key}={entry.settings.get(key)}" for key in keys)

    derived = results.sweep_file(figures.parent).get("derived", [])
    varying = [key for key in results.varying_keys(entries) if key not in derived]
    variants = group(entries, variant)
    if len(variants) > MAX_VARIANTS:
        page.text(f"Figures show {MAX_VARIANTS} of {len(variants)} variants; results.csv has all.")
    for number, (label, runs) in enumerate(list(variants.items())[:MAX_VARIANTS], 1):
        _variant_sections(page, runs, label, figures, f"_variant{number}" if number > 1 else "")
    page.heading("Runs")
    rows = [
        [
            entry.folder.path.name,
            entry.status.outcome,
            *(f"{entry.result['test'][m]:.1%}" if entry.result else "" for m in style.METRICS),
        ]
        for entry in entries
    ]
    page.table(Table("All runs", ["run", "status", *style.METRICS.values()], rows), folded=True)


def write_report(workdir: str | os.PathLike) -> Path:
    """Writes `results.csv`, `figures/` and `report.html` into a folder, and returns the page."""
    root = files.local_path(workdir)
    if not (entries := results.gather(root)):
        raise UserError(
            f"there is no run in {root}" if root.is_dir() else f"{root} is not a folder"
        )
    files.write_whole(root / "results.csv", results.to_csv(entries, root))
    page = Page(f"Learning to Execute: {root.name}")
    counts = collections.Counter(entry.status.outcome for entry in entries)
    page.text("Runs: " + ", ".join(f"{count} {status}" for status, count in counts.items()) + ".")
    if failed := [[e.folder.path.name, e.failure] for e in entries if e.status == Status.FAILED]:
        page.table(Table("Failed runs", ["run", "cause"], failed))
    if entries[0].folder.path == root:
        _run_sections(page, entries[0], root / "figures")
    else:
        _sweep_sections(page, entries, root / "figures")
    return page.write(root / "report.html")
