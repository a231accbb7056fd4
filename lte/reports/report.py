"""Writes the report of a run or a sweep, finished or not."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path

from lte.errors import UserError, unknown
from lte.log import log
from lte.reports import csv_files
from lte.reports.comparison import compare_arms
from lte.reports.gather import gather, warn_left_out
from lte.reports.outputs import check_outputs
from lte.reports.page import Page
from lte.reports.results import METRICS, Entry
from lte.reports.run_sections import add_run_sections
from lte.reports.sweep_sections import add_sweep_sections
from lte.reports.tables import Table
from lte.runs import files
from lte.runs.bucket import open_workdir
from lte.runs.status import Status
from lte.runs.upgrade import STALE


def write_report(
    workdir: str | os.PathLike,
    titles: bool = True,
    reference: str | None = None,
    threshold: float | None = None,
    metric: str = "char_accuracy",
) -> Path:
    """Writes the tables, `figures/` and `report.html` into a folder, and returns the page.

    Args:
      workdir: A run's or a sweep's folder.
      titles: Whether figures have their titles and captions.
      reference: The strategy, or the arm, that the others are paired with. By default they are
        the first of each, and `baseline` comes first.
      threshold: A validation accuracy, from 0 to 1. The examples that it took go in `results.csv`.
      metric: The measure for the threshold, and by which arms are tuned and compared.
    """
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"the threshold is a fraction from 0 to 1, not {threshold:g}")
    with open_workdir(workdir) as storage:
        storage.pull(checkpoints_of=[storage.folder])
        page = _write_report(files.local_path(storage.folder), titles, reference, threshold, metric)
        storage.push()
        return storage.outside(page)


def _add_overview(page: Page, entries: Sequence[Entry]) -> None:
    """Says how the runs ended and where they trained, and names those that failed."""
    counts = collections.Counter(entry.outcome for entry in entries)
    page.text("Runs: " + ", ".join(f"{count} {status}" for status, count in counts.items()) + ".")
    results = [entry.result for entry in entries if entry.result]
    devices = {name for entry in entries for name in entry.folder.devices()}
    devices |= {result["device"] for result in results}
    if devices:
        page.text(f"Trained on: {'; '.join(sorted(devices))}.")
    if stale := sum("stale" in result for result in results):
        log.warning("warning: %d of these runs were %s", stale, STALE)
        page.text(f"{stale} of these runs were {STALE}.")
    if failed := [[e.folder.path.name, e.failure] for e in entries if e.status == Status.FAILED]:
        page.table(Table("Failed runs", ["run", "cause"], failed))


def _write_report(
    root: Path, titles: bool, reference: str | None, threshold: float | None, metric: str
) -> Path:
    page = Page(f"Learning to Execute: {root.name}", root / "figures", titles)

    def leave_out(reason: str) -> None:
        warn_left_out(reason)
        page.text(f"Left out: {reason}.")

    if not (entries := gather(root, leave_out)):
        raise UserError(
            f"there is no run in {root}" if root.is_dir() else f"{root} is not a folder"
        )
    comparison = compare_arms(entries, metric, reference)  # It may refuse the reference.
    check_outputs(root)
    results = csv_files.results_csv(entries, root, threshold, metric)
    csv_files.write_table(root / "results.csv", results, ["folder"])
    curves = csv_files.curves_csv(entries, root)
    csv_files.write_table(root / "curves.csv", curves, ["folder", "step"])
    _add_overview(page, entries)
    if entries[0].folder.path == root:
        add_run_sections(page, entries[0])
    else:
        add_sweep_sections(page, comparison, root)
    return page.write(root / "report.html")
