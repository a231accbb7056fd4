"""The report of a run or a sweep, finished or not."""

import collections
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lte.errors import UserError, unknown
from lte.inference.grid import evaluate_grid
from lte.log import log
from lte.reports import csv_files, ranking, results, statistics, tables
from lte.reports.figures import curves, heatmaps, selection, shares, style
from lte.reports.figures.paper import paper_figures, plotted_keys
from lte.reports.figures.variants import extra_by_length, overlaid_curves
from lte.reports.outputs import check_outputs
from lte.reports.page import Page
from lte.reports.results import Entry, by_strategy, group
from lte.reports.tables import Table
from lte.runs import files
from lte.runs.bucket import open_workdir
from lte.runs.exporting import load_model
from lte.runs.status import STALE, Status, stale_scores
from lte.wording import counted

MAX_VARIANTS = 6  # Sets of figures, when a sweep varies more than the figures plot.
MAX_SETTINGS = 28  # With curves and samples, in each set.
_GRID_EXAMPLES, _LOGGED_RANKS = 200, 10
_APART = "Variants that were scored on different examples are not ranked against each other."


class Options(NamedTuple):
    """What `write_report` was asked to compare, and by which measure."""

    reference: str | None
    metric: str
    strategy: str  # That the others are paired with.


def _run_sections(page: Page, entry: Entry) -> None:
    page.text(style.describe(entry.config))
    page.picture(curves.save_learning_curve(entry.folder, page.titles))
    if curves.has_shares(records := entry.folder.metrics()):
        figure = shares.over_time({entry.setting: records}, style.describe(entry.config), 1)
        page.figure(figure, "shares")
    if result := entry.result:
        page.heading("Test")
        page.text(tables.ending(result | {"cut_short": entry.outcome == "cut short"}))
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
        page.figure(picture, "generalization")
        for table in tables.summary_tables(grid)[: 1 if entry.result else None]:
            page.table(table, folded=True)
    page.table(Table("Settings", ["key", "value"], list(entry.settings.items())), folded=True)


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
    page: Page, entries: Sequence[Entry], label: str, suffix: str, reference: str
) -> None:
    caption = style.describe(entries[0].config) + (f" With {label}." if label else "")
    plotted = plotted_keys(entries[0].config.task.name)
    if following := [key for key in results.varying_keys(entries) if key not in plotted]:
        caption += f" These follow the axes, and differ between runs: {', '.join(following)}."
    if changed := sum(bool(e.result and e.result.get("budget_changed_at")) for e in entries):
        caption += f" {counted(changed, 'run')} began under another budget's schedule."
    if cut := sum(entry.outcome == "cut short" for entry in entries):
        caption += f" Cut short by train.max_seconds, and not drawn: {counted(cut, 'run')}."
    settings = list(group(entries, lambda entry: entry.setting).items())
    if not label or len(settings) > 1 or len(by_strategy(entries)) > 1:  # Else it is one number.
        for name, figure in paper_figures(entries, caption, reference):
            if not name.endswith("_exact"):
                number = name.removeprefix("figure")
                page.heading(f"Figure {number} ({label})" if label else f"Figure {number}")
            page.figure(figure, name + suffix)
    if (differences := statistics.differences(entries, "char_accuracy", reference)).rows:
        page.table(differences)
        page.table(statistics.differences(entries, "exact_match", reference), folded=True)
    page.heading("Learning curves and sample answers" + (f" ({label})" if label else ""))
    if len(settings) > MAX_SETTINGS:
        page.text(f"For {MAX_SETTINGS} of the {len(settings)} settings, evenly spaced.")
        settings = [settings[i] for i in np.linspace(0, len(settings) - 1, MAX_SETTINGS, dtype=int)]
    strategies = list(by_strategy(entries))
    panels = {
        name: {strategy: by_strategy(runs).get(strategy, []) for strategy in strategies}
        for name, runs in settings
    }
    first_seeds = {
        name: {strategy: seeds[0] if seeds else None for strategy, seeds in panel.items()}
        for name, panel in panels.items()
    }
    columns = 3 if len(settings) % 3 == 0 and len(settings) < 12 else min(4, len(settings))
    page.figure(curves.compare(panels, caption, columns), f"curves{suffix}")
    self_chosen = {
        f"{name}: {strategy}": records
        for name, panel in first_seeds.items()
        for strategy, run in panel.items()
        if run and curves.has_shares(records := run.folder.metrics())
    }
    if self_chosen:
        figure = shares.over_time(self_chosen, f"{caption} First seed only.", columns)
        page.figure(figure, f"shares{suffix}")
    for index, (name, runs) in enumerate(first_seeds.items()):
        page.table(_sample_table(name, runs), folded=index > 0)


def _rankings(entries: Sequence[Entry], root: Path, metric: str) -> list[list[ranking.Variant]]:
    """A variant is a choice of the keys that vary and that the paper's figures do not plot."""
    plotted = set.intersection(*(plotted_keys(entry.config.task.name) for entry in entries))
    skipped = {*plotted, *results.sweep_file(root).get("derived", [])}
    keys = [key for key in results.varying_keys(entries) if key not in skipped]
    return ranking.rank(entries, keys, metric)


def _sweep_sections(page: Page, entries: Sequence[Entry], root: Path, options: Options) -> None:
    rankings, metric = _rankings(entries, root, options.metric), options.metric
    tested = [entry for entry in entries if entry.extra and entry.outcome == "finished"]
    if tested:
        keys = [key for key in results.varying_keys(tested) if key != "seed"]
        page.heading("Accuracy by length")
        page.figure(extra_by_length(tested, keys, metric), "lengths")
    if len(rankings) > 1:
        log.info(_APART)
        page.text(_APART)
    for number, variants in enumerate([own for own in rankings if len(own) > 1], 1):
        table, verdict = ranking.table(variants), ranking.verdict(variants, metric)
        log.info("%s\n%s", table._replace(rows=table.rows[:_LOGGED_RANKS]).as_text(), verdict)
        page.heading("Choosing among the variants")
        page.table(table)
        page.text(verdict)
        named = (variant for variant in variants if variant.is_named(options.reference or ""))
        page.table(ranking.comparison(variants, next(named, variants[0]), metric))
        if number <= MAX_VARIANTS:
            suffix = str(number) if number > 1 else ""
            page.figure(selection.against_keys(variants, metric), f"selection{suffix}")
            page.figure(overlaid_curves(variants[:MAX_VARIANTS], metric), f"variants{suffix}")
    # Each ranking's best, then each one's second, and so on.
    variants = [one for tier in itertools.zip_longest(*rankings) for one in tier if one]
    if len(variants) > MAX_VARIANTS:
        page.text(f"Below are {MAX_VARIANTS} of {len(variants)} variants; results.csv has all.")
    for number, variant in enumerate(variants[:MAX_VARIANTS], 1):
        suffix = f"_variant{number}" if number > 1 else ""
        _variant_sections(page, variant.entries, variant.label, suffix, options.strategy)
    page.heading("Runs")
    keys = results.varying_keys(entries)
    rows = [
        [
            *(entry.settings.get(key) for key in keys),
            entry.outcome,
            *(f"{entry.test[m]:.1%}" if entry.test else "" for m in style.METRICS),
            entry.folder.path.name,
        ]
        for entry in entries
    ]
    header = [*keys, "status", *(f"test {name}" for name in style.METRICS.values()), "folder"]
    page.table(Table("All runs", header, rows), folded=True)


def write_report(
    workdir: str | os.PathLike,
    titles: bool = True,
    reference: str | None = None,
    threshold: float | None = None,
    metric: str = "char_accuracy",
) -> Path:
    """Writes two CSV files, `figures/` and `report.html` into a folder, and returns the page.

    Args:
      workdir: A run's or a sweep's folder.
      titles: Whether figures have their titles and captions.
      reference: The strategy, or the variant, that the others are paired with. By default they
        are `baseline`, and the variant that is best on validation data.
      threshold: A validation accuracy, from 0 to 1. The examples that it took go in `results.csv`.
      metric: The measure for the threshold, and by which variants are ranked and compared.
    """
    if metric not in style.METRICS:
        raise unknown("metric", metric, style.METRICS)
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"the threshold is a fraction from 0 to 1, not {threshold:g}")
    with open_workdir(workdir) as storage:
        storage.pull(checkpoints_of=[storage.folder])
        page = _write_report(files.local_path(storage.folder), titles, reference, threshold, metric)
        storage.push()
        return storage.outside(page)


def _write_report(
    root: Path, titles: bool, reference: str | None, threshold: float | None, metric: str
) -> Path:
    left_out: list[str] = []
    entries = results.gather(root, left_out.append)
    page = Page(f"Learning to Execute: {root.name}", root / "figures", titles)
    for reason in left_out:
        log.warning("warning: left out of the report: %s", reason)
        page.text(f"Left out: {reason}.")
    if not entries:
        raise UserError(
            f"there is no run in {root}" if root.is_dir() else f"{root} is not a folder"
        )
    strategies, variants = by_strategy(entries), itertools.chain(*_rankings(entries, root, metric))
    if (
        reference
        and reference not in strategies
        and not any(v.is_named(reference) for v in variants)
    ):
        labels = [v.label for own in _rankings(entries, root, metric) for v in own if v.label]
        raise unknown("reference", reference, [*strategies, *labels])
    check_outputs(root)
    files.write_whole(root / "results.csv", csv_files.results_csv(entries, root, threshold, metric))
    files.write_whole(root / "curves.csv", csv_files.curves_csv(entries, root))
    counts = collections.Counter(entry.outcome for entry in entries)
    page.text("Runs: " + ", ".join(f"{count} {status}" for status, count in counts.items()) + ".")
    if stale := sum(stale_scores(entry.config, entry.result) for entry in entries):
        log.warning("warning: %d of these runs were %s", stale, STALE)
        page.text(f"{stale} of these runs were {STALE}.")
    if failed := [[e.folder.path.name, e.failure] for e in entries if e.status == Status.FAILED]:
        page.table(Table("Failed runs", ["run", "cause"], failed))
    if entries[0].folder.path == root:
        _run_sections(page, entries[0])
    else:
        strategy = reference if reference and reference in strategies else "baseline"
        _sweep_sections(page, entries, root, Options(reference, metric, strategy))
    return page.write(root / "report.html")
