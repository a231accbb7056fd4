"""Gathers a sweep's runs from their folders, and writes the table of them."""

import csv
import dataclasses
import functools
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lte.config import RunConfig, flatten, read_config
from lte.config.schema import ADJUSTABLE
from lte.errors import UserError
from lte.log import log
from lte.reports.figures.style import METRICS
from lte.runs.files import read_json
from lte.runs.folder import RunFolder
from lte.runs.status import Status, standing

_PAPER_ORDER = ("baseline", "naive", "mix", "combined")
COLUMNS = {
    "task": "task.name",
    "length": "task.length",
    "nesting": "task.nesting",
    "strategy": "curriculum.strategy",
    "reverse": "task.reverse",
    "double": "task.double",
    "seed": "seed",
}


@dataclasses.dataclass(frozen=True)
class Entry:
    folder: RunFolder
    config: RunConfig
    status: Status
    result: dict[str, Any] | None
    failure: str | None

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        return flatten(self.config)

    @property
    def milestone(self) -> dict[str, Any] | None:
        """The test at the milestone, or the final one if training ended before it."""
        if not (self.result and self.config.eval.has_milestone):
            return None
        return self.result["milestone"] or self.result


def strategy_order(name: str) -> tuple[int, str]:
    return _PAPER_ORDER.index(name) if name in _PAPER_ORDER else len(_PAPER_ORDER), name


def _run_folders(root: Path) -> Iterator[RunFolder]:
    for folder, inner, names in os.walk(root):
        if "config.json" in names:
            inner.clear()
            yield RunFolder(folder)


def sweep_file(root: Path) -> dict[str, Any]:
    """What the sweep was last started with; empty if the folder is not a sweep's."""
    return read_json(root / "sweep.json") if (root / "sweep.json").exists() else {}


def gather(root: Path) -> list[Entry]:
    """Every run below a folder, in an order that depends on their settings alone."""
    entries, shared = [], sweep_file(root).get("shared", {})
    limits = {key: shared[key] for key in ADJUSTABLE if key in shared}
    for folder in _run_folders(root):
        try:
            config = folder.config()
        except UserError as error:
            log.warning("warning: left out of the report: %s", error)
            continue
        # A run that the sweep has yet to extend is unfinished; one that converged is like the rest.
        wanted = read_config(flatten(config) | limits) if limits else config
        status, result, failure = standing(folder, wanted)
        if failure and not folder.failure_file.exists():
            log.warning("warning: %s", failure)
        if not result or result["stop_reason"] == "min_rate":
            config = wanted
        entries.append(Entry(folder, config, status, result, failure))

    def order(entry: Entry) -> tuple:
        config = entry.config
        strategy = strategy_order(config.curriculum.strategy)
        return dataclasses.astuple(config.task), strategy, config.seed, str(entry.folder.path)

    return sorted(entries, key=order)


def varying_keys(entries: Sequence[Entry]) -> list[str]:
    keys = dict.fromkeys(key for entry in entries for key in entry.settings)
    varying = (key for key in keys if len({entry.settings.get(key) for entry in entries}) > 1)
    return [key for key in varying if key != "train.save_seconds"]


def _as_text(value: Any) -> Any:
    """Keeps a spreadsheet from reading text as a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def to_csv(entries: Sequence[Entry], root: Path) -> str:
    """A row for each run. What was not measured is empty."""
    columns = COLUMNS | {key: key for key in varying_keys(entries) if key not in COLUMNS.values()}
    milestones = any(entry.config.eval.has_milestone for entry in entries)
    traces = any(entry.config.task.trace for entry in entries)
    rows = []
    for entry in entries:
        result, early = entry.result or {}, entry.milestone or {}
        row = {name: entry.settings.get(key) for name, key in columns.items()}
        row["status"] = entry.status.outcome
        row |= {metric: result.get("test", {}).get(metric) for metric in METRICS}
        if traces:
            row["trace_match"] = result.get("test", {}).get("trace_match")
        row["constant_guess"] = constant_guess(result) if result else None
        if milestones:
            row |= {f"milestone_{metric}": early.get("test", {}).get(metric) for metric in METRICS}
            row["milestone_examples_seen"] = early.get("examples_seen")
        row |= {
            name: result.get(name) for name in ("step", "examples_seen", "stop_reason", "seconds")
        }
        row["folder"] = entry.folder.path.relative_to(root).as_posix()
        rows.append({name: _as_text(value) for name, value in row.items()})
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def constant_guess(result: dict[str, Any]) -> float:
    return result["test_details"]["constant_guess"]["char_accuracy"]
