"""Writes `results.csv` and `curves.csv`. What was not measured is empty."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lte.config import flatten
from lte.inference.scorer import MEASURES
from lte.reports.results import Entry, constant_guess, literal_answers, varying_keys

COLUMNS = {
    "task": "task.name",
    "length": "task.length",
    "nesting": "task.nesting",
    "strategy": "curriculum.strategy",
    "reverse": "task.reverse",
    "double": "task.double",
    "seed": "seed",
}


def _as_text(value: Any) -> Any:
    """Keeps a spreadsheet from reading text as a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def _to_csv(rows: Sequence[dict[str, Any]], first: Sequence[str] = ()) -> str:
    text, header = io.StringIO(), dict.fromkeys([*first, *(name for row in rows for name in row)])
    writer = csv.DictWriter(text, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _as_text(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _settings(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    """The columns that tell the runs apart."""
    columns = COLUMNS | {key: key for key in varying_keys(entries) if key not in COLUMNS.values()}
    return [{name: entry.settings.get(key) for name, key in columns.items()} for entry in entries]


def results_csv(
    entries: Sequence[Entry],
    root: Path,
    threshold: float | None = None,
    metric: str = "char_accuracy",
) -> str:
    """Makes a row for each run. With a `threshold`, says when validation first reached that."""
    milestones = any(entry.config.eval.has_milestone for entry in entries)
    traces = any(entry.config.task.trace for entry in entries)
    rows = _settings(entries)
    for row, entry in zip(rows, entries, strict=True):
        result, early = entry.result or {}, entry.milestone or {}
        row["status"] = entry.outcome
        row |= {name: entry.test.get(name) for name in (*MEASURES, *["trace_match"] * traces)}
        row["constant_guess"] = constant_guess(result) if result else None
        if milestones:
            row |= {f"milestone_{name}": early.get("test", {}).get(name) for name in MEASURES}
            row["milestone_examples_seen"] = early.get("examples_seen")
        row |= {
            name: result.get(name) for name in ("step", "examples_seen", "stop_reason", "seconds")
        }
        row["folder"] = entry.folder.path.relative_to(root).as_posix()
        row |= {
            f"validation_{m}": entry.validation.get(m) for m in ("char_accuracy", "exact_match")
        }
        row["literal_answers"] = literal_answers(entry)
        for name in entry.config.eval.extras:
            row |= {f"extra_{name}_{m}": entry.extra.get(name, {}).get(m) for m in MEASURES}
        if threshold is not None:
            reached = (
                line for line in entry.folder.metrics() if line["validation"][metric] >= threshold
            )
            row["examples_to_threshold"] = next(reached, {}).get("examples_seen")
    return _to_csv(rows)


def curves_csv(entries: Sequence[Entry], root: Path) -> str:
    """Makes a row for each check of each run."""
    rows = [
        settings
        | {"folder": entry.folder.path.relative_to(root).as_posix()}
        | {key.replace(".", "_"): value for key, value in flatten(line).items()}
        for settings, entry in zip(_settings(entries), entries, strict=True)
        for line in entry.folder.metrics()
    ]
    return _to_csv(rows, list(COLUMNS))
