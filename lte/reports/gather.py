"""Finds the runs below a folder, and reads them for a report."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from lte.config import flatten, read_config
from lte.config.schema import LIMITS
from lte.errors import UserError
from lte.log import log
from lte.reports.results import Entry, figure_number, group, strategy_order
from lte.runs.behaviour import check_comparable
from lte.runs.folder import RunFolder
from lte.runs.status import Status, read_status
from lte.runs.sweep_file import ArmRecord, DataFile, SweepFile

LeaveOut = Callable[[str], object]  # Is told which folder is passed over, and why.


def warn_left_out(reason: str) -> None:
    """Logs why a folder is not in the report."""
    log.warning("warning: left out of the report: %s", reason)


def _run_folders(root: Path) -> Iterator[RunFolder]:
    """Finds the runs below a folder. It follows links, and passes through each real folder once."""
    visited = set()
    for folder, inner, names in os.walk(root, followlinks=True):
        inner.sort(key=lambda name: (os.path.islink(Path(folder, name)), len(name), name))
        if (real := os.path.realpath(folder)) in visited:
            inner.clear()
        elif {"config.json", "result.json", "metrics.jsonl"} & set(names):
            if "config.json" in names:
                inner.clear()
            yield RunFolder(folder)
        visited.add(real)
        for name in names:
            if not Path(folder, name).exists():
                log.warning("warning: %s is a link that leads nowhere", Path(folder, name))


def _data_checksum(folder: RunFolder) -> int | None:
    with contextlib.suppress(UserError):
        return (folder.result() or {}).get("data_checksum")
    return None


def _read_entry(folder: RunFolder, sweep: SweepFile, data: DataFile | None) -> Entry:
    """Reads a run under its sweep's present limits, and under the name of its sweep's data file."""
    config, arm = folder.config(), folder.arm()
    shared, _, derived = sweep.arms.get(arm.name) or sweep.arms.get("") or ArmRecord({}, {}, ())
    names_file = data and shared.get("task.data") == data.name
    if data and names_file and _data_checksum(folder) in (None, data.checksum):
        config = read_config(flatten(config) | {"task.data": data.name})
    # A run that the sweep has yet to extend is unfinished; one that converged is like the rest.
    limits = {key: shared[key] for key in LIMITS if key in shared}
    wanted = read_config(flatten(config) | limits) if limits else config
    status, result, failure = read_status(folder, wanted)
    if failure and not folder.failure_file.exists():
        log.warning("warning: %s", failure)
    if not result or result["stop_reason"] == "min_rate":
        config = wanted
    return Entry(folder, config, status, result, failure, arm, derived)


def _read_entries(root: Path, leave_out: LeaveOut) -> Iterator[Entry]:
    """Reads each run as a part of the nearest sweep above it."""
    sweep_in = functools.cache(SweepFile.find)
    data = sweep_in(root).data
    for folder in _run_folders(root):
        above = (sweep_in(path) for path in folder.path.parents if path.is_relative_to(root))
        sweep = next((sweep for sweep in above if sweep.arms), SweepFile())
        try:
            yield _read_entry(folder, sweep, data)
        except UserError as error:
            leave_out(str(error))


def _without_copies(entries: list[Entry], leave_out: LeaveOut) -> Iterator[Entry]:
    """Keeps one run of each config, and a finished one if there is any."""
    for copies in group(entries, lambda entry: entry.config).values():
        kept = max(copies, key=lambda entry: entry.status == Status.DONE)
        for copy in copies:
            if copy is not kept:
                leave_out(
                    f"{copy.folder.path} has the same settings and seed as {kept.folder.path}"
                )
        yield kept


def _order(entry: Entry) -> tuple:
    task, strategy = dataclasses.astuple(entry.config.task), strategy_order(entry.strategy)
    return entry.arm, task, strategy, entry.config.seed, str(entry.folder.path)


def gather(root: Path, leave_out: LeaveOut = warn_left_out) -> list[Entry]:
    """Returns every run below a folder, once, in an order that depends on their settings alone."""
    entries = list(_read_entries(root, leave_out))
    check_comparable(entry.folder for entry in entries)
    runs = sorted(_without_copies(entries, leave_out), key=_order)
    arms = group(runs, lambda run: run.arm.name).values()
    if all(len({run.scheme for run in arm}) == 1 for arm in arms):
        return runs
    return [
        dataclasses.replace(run, scheme_is_axis=figure_number(run.config.task.name) == 7)
        for run in runs
    ]
