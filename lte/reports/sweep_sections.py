"""The sections of a sweep's report."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lte.errors import unknown
from lte.log import log
from lte.reports import csv_files, results, statistics, tuning
from lte.reports.comparison import Comparison, compare
from lte.reports.figures import curves, selection, shares, style
from lte.reports.figures.gains import gains
from lte.reports.figures.paper import Shared, paper_figures
from lte.reports.figures.variants import extra_by_length, overlaid_curves
from lte.reports.outputs import LATEX_START, free_stem
from lte.reports.page import Page
from lte.reports.results import METRICS, Entry, by_strategy, group, plotted_keys
from lte.reports.tables import Table
from lte.runs import files
from lte.wording import counted

MAX_ARMS = 8  # With figures of their own.
MAX_SETTINGS = 28  # With curves and samples, for each arm.
_LOGGED_ROWS = 24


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


def _arm_sections(page: Page, arm: tuning.Arm, suffix: str, shared: Shared) -> None:
    """Adds the paper's figures, the curves and the samples of an arm's chosen runs."""
    entries, label, reference = arm.winners, arm.label, shared.reference
    caption = style.describe_runs(entries) + f" With {label}." * bool(arm.settings)
    if tuning.contests([arm]):
        caption += " Each strategy has the settings that it did best with on validation data."
    plotted = plotted_keys(entries[0].config.task.name)
    if following := [key for key in results.varying_keys(entries) if key not in plotted]:
        caption += f" These differ between runs: {', '.join(following)}."
    if changed := sum(bool(e.result and e.result.get("budget_changed_at")) for e in entries):
        caption += f" {counted(changed, 'run')} began under another budget's schedule."
    if skipped := max((e.result["skipped"] or 0 for e in entries if e.result), default=0):
        caption += f" Runs skipped up to {skipped:.1%} of their examples, which fit in no row."
    if cut := sum(entry.outcome == "cut short" for entry in entries):
        caption += f" Cut short by train.max_seconds, and not drawn: {counted(cut, 'run')}."
    settings = list(group(entries, lambda entry: entry.setting).items())
    is_plain = not label and len(entries) == len(arm.entries)
    if is_plain or len(settings) > 1 or len(by_strategy(entries)) > 1:  # Else it is one number.
        for name, figure in paper_figures(entries, caption, shared):
            if not name.endswith("_exact"):
                number = name.removeprefix("figure")
                page.heading(f"Figure {number} ({label})" if label else f"Figure {number}")
            page.figure(figure, name + suffix)
    if (differences := statistics.differences(entries, "char_accuracy", reference)).rows:
        page.table(differences, folded=len(settings) == 1)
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
    page.figure(curves.compare(panels, caption, columns, shared.colours), f"curves{suffix}")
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


def compare_arms(entries: Sequence[Entry], metric: str, reference: str | None) -> Comparison:
    """Tunes the arms and compares them. `reference` names a strategy or an arm to pair with."""
    arms, strategies = tuning.tuned_arms(entries, metric), list(by_strategy(entries))
    named = [arm for arm in arms if reference and arm.is_named(reference)]
    if reference and not named and reference not in strategies:
        raise unknown("reference", reference, [*strategies, *(a.label for a in arms if a.label)])
    baseline = reference if reference and reference in strategies else strategies[0]
    return compare(arms, metric, baseline, (named or arms)[0])


def _write_comparison(comparison: Comparison, root: Path) -> None:
    stem, table = free_stem(root / "comparison", ["csv", "tex"]), comparison.table()
    files.write_whole(Path(f"{stem}.csv"), csv_files.to_csv(comparison.records()))
    latex = table.trimmed("chosen").as_latex()  # With that column, it would not fit on a page.
    files.write_whole(Path(f"{stem}.tex"), f"{LATEX_START}\n% {table.title}\n{latex}")


def _log_summary(tables: Sequence[Table], sentences: Sequence[str]) -> None:
    """Gives the terminal the comparison's tables, the choices, and last the findings."""
    for table in (table for table in tables if table.rows):
        log.info("%s\n", table._replace(rows=table.rows[:_LOGGED_ROWS]).as_text())
    for sentence in sentences[-_LOGGED_ROWS:]:
        log.info("%s", sentence)
    if max(len(sentences), *(len(table.rows) for table in tables)) > _LOGGED_ROWS:
        log.info("The report has the rest.")


def _comparison_sections(page: Page, comparison: Comparison, colours: style.Colours) -> None:
    """Adds the table and the plot of the winners, and then how they were chosen."""
    arms, table, between = comparison.arms, comparison.table(), comparison.between_arms()
    findings, contests = list(comparison.findings()), tuning.contests(arms)
    choices = [tuning.verdict(*own, len(comparison.rows) == 1) for own in contests]
    _log_summary([table, between], choices + findings)
    page.heading("Comparison")
    for sentence in findings:
        page.text(sentence)
    page.table(table)
    if figure := gains(comparison, colours):
        page.figure(figure, "gains")
    if between.rows:
        page.table(between)
    if contests:
        page.heading("Tuning")
        for sentence in choices:
            page.text(sentence)
        page.figure(selection.against_keys(arms, comparison.measure, colours), "selection")
        page.table(tuning.table(arms, comparison.measure), folded=True)


def _runs_table(entries: Sequence[Entry]) -> Table:
    keys = results.axis_keys(entries)
    rows = [
        [
            entry.arm.name,
            *(entry.settings.get(key) for key in keys),
            entry.outcome,
            *(f"{entry.test[m]:.1%}" if entry.test else "" for m in METRICS),
            entry.folder.path.name,
        ]
        for entry in entries
    ]
    header = ["arm", *keys, "status", *(f"test {name}" for name in METRICS.values()), "folder"]
    return Table("All runs", header, rows).trimmed()


def _settings_table(arms: Sequence[tuning.Arm]) -> Table:
    """Tabulates the settings in which the arms differ."""
    rows = []
    for key in results.varying_keys([entry for arm in arms for entry in arm.entries]):
        values = [{str(entry.settings.get(key, "")) for entry in arm.entries} for arm in arms]
        if any(own != values[0] for own in values):
            rows.append([key, *(", ".join(sorted(own)) for own in values)])
    return Table("How the arms differ", ["key", *(arm.label for arm in arms)], rows)


def add_sweep_sections(page: Page, comparison: Comparison, root: Path, metric: str) -> None:
    """Adds the comparison, which it also writes as files; each arm's figures; and all the runs."""
    arms, drawn = comparison.arms, comparison.arms[:MAX_ARMS]
    entries = [entry for arm in arms for entry in arm.entries]
    lines = {arm.label: arm.winners for arm in drawn}
    only, *others = (choice for arm in arms for choice in arm.choices)
    if not others and 1 < len(only.candidates) <= MAX_ARMS:  # There is room for those that lost.
        lines = {one.label: one.entries for one in only.candidates}
    colours = style.Colours.of(by_strategy(entries), lines)
    _write_comparison(comparison, root)
    _comparison_sections(page, comparison, colours)
    if len(arms) > MAX_ARMS:
        page.text(f"The figures below show {MAX_ARMS} of the {len(arms)} arms.")
    if len(lines) > 1:
        page.heading("Learning curves, side by side")
        page.figure(overlaid_curves(lines, metric, colours), "variants")
    if len(arms) > 1:
        page.table(_settings_table(drawn), folded=True)
    if figure := extra_by_length(lines, metric, colours):
        page.heading("Accuracy by length")
        page.figure(figure, "lengths")
    shared = Shared(colours, comparison.baseline, [arm.winners for arm in drawn])
    for number, arm in enumerate(drawn, 1):
        unnamed = f"_variant{number}" if number > 1 else ""
        _arm_sections(page, arm, f"-{files.file_name(arm.label)}" if arm.name else unnamed, shared)
    page.heading("Runs")
    page.table(_runs_table(entries), folded=True)
