"""The sections of a sweep's report."""

from collections.abc import Sequence
from pathlib import Path

from lte.log import log
from lte.reports import csv_files, tuning
from lte.reports.arm_sections import add_arm_sections
from lte.reports.comparison import Comparison
from lte.reports.figures import selection, style
from lte.reports.figures.gains import gains
from lte.reports.figures.paper import Shared
from lte.reports.figures.variants import extra_by_length, overlaid_curves
from lte.reports.outputs import COMPARISON_COLUMNS, LATEX_START, free_stem
from lte.reports.page import Page
from lte.reports.results import METRICS, Entry, axis_keys, by_strategy, varying_keys
from lte.reports.tables import Table
from lte.reports.tuning import TunedArm
from lte.runs import files

MAX_ARMS = 8  # With figures of their own.
_LOGGED_ROWS = 24


def _write_comparison(comparison: Comparison, root: Path) -> None:
    """Writes `comparison.csv` and `comparison.tex`."""
    stem, table = free_stem(root / "comparison", ["csv", "tex"]), comparison.table()
    records = [comparison.record(row) for row in comparison.rows]
    files.write_whole(Path(f"{stem}.csv"), csv_files.to_csv(records, COMPARISON_COLUMNS))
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


def _add_comparison(page: Page, comparison: Comparison, colours: style.Colours) -> None:
    """Adds the table and the plot of the winners, and then how they were chosen."""
    arms, table, between = comparison.arms, comparison.table(), comparison.between_arms()
    findings, contests = list(comparison.findings()), tuning.contests(arms)
    choices = [tuning.verdict(arm, choice, len(comparison.rows) == 1) for arm, choice in contests]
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
    keys = axis_keys(entries)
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


def _settings_table(arms: Sequence[TunedArm]) -> Table:
    """Tabulates the settings in which the arms differ."""
    rows = []
    for key in varying_keys([entry for arm in arms for entry in arm.entries]):
        values = [{str(entry.settings.get(key, "")) for entry in arm.entries} for arm in arms]
        if any(own != values[0] for own in values):
            rows.append([key, *(", ".join(sorted(own)) for own in values)])
    return Table("How the arms differ", ["key", *(arm.label for arm in arms)], rows)


def _side_by_side(arms: Sequence[TunedArm]) -> dict[str, list[Entry]]:
    """Returns, by label, the sets of runs whose curves are drawn together."""
    choices = [choice for arm in arms for choice in arm.choices]
    if len(choices) == 1 and 1 < len(choices[0].candidates) <= MAX_ARMS:
        # With one arm and one strategy, there is room for the settings that lost too.
        return {candidate.label: candidate.entries for candidate in choices[0].candidates}
    return {arm.label: arm.winners for arm in arms}


def _file_suffix(arm: TunedArm, number: int) -> str:
    """Returns what the names of an arm's figures end in."""
    if arm.name:
        return f"-{files.file_name(arm.label)}"
    return f"_variant{number}" if number > 1 else ""


def add_sweep_sections(page: Page, comparison: Comparison, root: Path) -> None:
    """Adds the comparison, which it also writes as files; each arm's figures; and all the runs."""
    arms, drawn, metric = comparison.arms, comparison.arms[:MAX_ARMS], comparison.metric
    entries = [entry for arm in arms for entry in arm.entries]
    lines = _side_by_side(drawn)
    colours = style.Colours.of(by_strategy(entries), lines)
    _write_comparison(comparison, root)
    _add_comparison(page, comparison, colours)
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
        add_arm_sections(page, arm, _file_suffix(arm, number), shared)
    page.heading("Runs")
    page.table(_runs_table(entries), folded=True)
