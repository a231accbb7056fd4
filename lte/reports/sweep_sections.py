"""The sections of a sweep's report."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lte.log import log
from lte.reports import ranking, results, statistics
from lte.reports.figures import curves, selection, shares, style
from lte.reports.figures.paper import paper_figures, plotted_keys
from lte.reports.figures.variants import extra_by_length, overlaid_curves
from lte.reports.page import Page
from lte.reports.results import Entry, by_strategy, group
from lte.reports.tables import Table
from lte.wording import counted

MAX_VARIANTS = 6  # Sets of figures, when a sweep varies more than the figures plot.
MAX_SETTINGS = 28  # With curves and samples, in each set.
_LOGGED_RANKS = 10
_APART = "Variants that were scored on different examples are not ranked against each other."


class Options(NamedTuple):
    """What `write_report` was asked to compare, and by which measure."""

    reference: str | None
    metric: str
    strategy: str  # That the others are paired with.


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
    caption = style.describe_runs(entries) + (f" With {label}." if label else "")
    plotted = plotted_keys(entries[0].config.task.name)
    if following := [key for key in results.varying_keys(entries) if key not in plotted]:
        caption += f" These follow the axes, and differ between runs: {', '.join(following)}."
    if changed := sum(bool(e.result and e.result.get("budget_changed_at")) for e in entries):
        caption += f" {counted(changed, 'run')} began under another budget's schedule."
    if skipped := max((e.result["skipped"] or 0 for e in entries if e.result), default=0):
        caption += f" Runs skipped up to {skipped:.1%} of their examples, which fit in no row."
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


def rank_variants(entries: Sequence[Entry], root: Path, metric: str) -> list[list[ranking.Variant]]:
    """Ranks the variants: the choices of the keys that vary and that the figures do not plot."""
    plotted = set.intersection(*(plotted_keys(entry.config.task.name) for entry in entries))
    skipped = {*plotted, *results.sweep_file(root).get("derived", [])}
    keys = [key for key in results.varying_keys(entries) if key not in skipped]
    return ranking.rank(entries, keys, metric)


def add_sweep_sections(page: Page, entries: Sequence[Entry], root: Path, options: Options) -> None:
    """Adds the choice among the variants, the best ones' figures, and a table of all runs."""
    rankings, metric = rank_variants(entries, root, options.metric), options.metric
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
    reference = next(
        (one for one in variants if one.is_named(options.reference or "")), variants[0]
    )
    if (contrast := ranking.contrast(variants, reference, metric, options.strategy)).rows:
        page.heading("Whether a curriculum's gain depends on the variant")
        page.table(contrast)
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
