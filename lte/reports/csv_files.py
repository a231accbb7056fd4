"""Writes `results.csv` and `curves.csv`. What was not measured is empty."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lte.config import flatten
from lte.errors import UserError
from lte.inference.scorer import MEASURES
from lte.reports.results import Entry, varying_keys
from lte.runs import files

COLUMNS = {
    "task": "task.name",
    "length": "task.length",
    "nesting": "task.nesting",
    "strategy": "curriculum.strategy",
    "reverse": "task.reverse",
    "double": "task.double",
    "seed": "seed",
}
_OPTIONAL = re.compile(  # Our columns that one report has, and the next may lack.
    r"(task|model|curriculum|train|eval)\.[\w.]+|\w*trace_match|examples_to_threshold|shares_\d+x\d+"
    r"|(milestone|extra_\d+x\d+)_(\w*(accuracy|exact_match|examples)|examples_seen)"
)


def _as_text(value: Any) -> Any:
    """Keeps a spreadsheet from reading text as a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def to_csv(rows: Sequence[dict[str, Any]], first: Sequence[str] = ()) -> str:
    """Writes rows as CSV, with these columns first. Text stays text in a spreadsheet."""
    text, header = io.StringIO(), dict.fromkeys([*first, *(name for row in rows for name in row)])
    writer = csv.DictWriter(text, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _as_text(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _settings(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    """Returns, for each run, the columns that tell it from the others."""
    others = [key for key in varying_keys(entries) if key not in COLUMNS.values()]
    return [
        {name: entry.settings[key] for name, key in COLUMNS.items()}
        | {"arm": entry.arm.name}
        | {key: entry.settings.get(key) for key in others}
        for entry in entries
    ]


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
        row["constant_guess"] = entry.constant_guess
        if milestones:
            row |= {f"milestone_{name}": early.get("test", {}).get(name) for name in MEASURES}
            row["milestone_examples_seen"] = early.get("examples_seen")
        row |= {
            name: result.get(name) for name in ("step", "examples_seen", "stop_reason", "seconds")
        }
        row["parameters"] = entry.parameters
        row["folder"] = entry.folder.path.relative_to(root).as_posix()
        row |= {
            f"validation_{m}": entry.validation.get(m) for m in ("char_accuracy", "exact_match")
        }
        row["literal_answers"] = entry.literal_answers
        for name in entry.config.eval.extras:
            row |= {f"extra_{name}_{m}": entry.extra.get(name, {}).get(m) for m in MEASURES}
        if threshold is not None:
            reached = (
                line for line in entry.folder.metrics() if line["validation"][metric] >= threshold
            )
            row["examples_to_threshold"] = next(reached, {}).get("examples_seen")
    return to_csv(rows)


def curves_csv(entries: Sequence[Entry], root: Path) -> str:
    """Makes a row for each check of each run."""
    rows = [
        settings
        | {"folder": entry.folder.path.relative_to(root).as_posix()}
        | {key.replace(".", "_"): value for key, value in flatten(line).items()}
        for settings, entry in zip(_settings(entries), entries, strict=True)
        for line in entry.folder.metrics()
    ]
    return to_csv(rows, [*COLUMNS, "arm"])


def _users_columns(old: csv.DictReader, ours: Sequence[str]) -> list[str]:
    """Lists the columns that a user has added to an old table, and renames any that clash."""
    names = list(old.fieldnames or ())
    if names[len(COLUMNS) : len(COLUMNS) + 1] != ["arm"]:  # It is older than these two columns.
        clashes = {"arm", "parameters"}.intersection(ours)
        old.fieldnames = names = [f"your_{name}" if name in clashes else name for name in names]
    return [name for name in names if name not in ours and not _OPTIONAL.fullmatch(name)]


def write_table(path: Path, table: str, keys: Sequence[str]) -> None:
    """Writes a table anew, and keeps the columns that a user has added to the old one.

    Args:
      path: The file, which is ours or absent.
      table: The new table, as CSV.
      keys: The columns that say which row is which.
    """
    # A spreadsheet may have saved it in any encoding, so its bytes are passed through.
    before = path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
    old, new = (csv.DictReader(io.StringIO(text, newline="")) for text in (before, table))
    ours, rows = list(new.fieldnames or ()), list(new)
    added = _users_columns(old, ours)
    is_ambiguous = len(set(old.fieldnames or ())) < len(old.fieldnames or ())
    without_notes = {tuple(map(row.get, keys)): row for row in rows}
    for row in old:
        key, notes = tuple(map(row.get, keys)), {name: row[name] for name in added if row[name]}
        is_users_row = any(row.values()) and not all(key)
        has_no_place = notes and key not in without_notes
        has_no_heading = any(row.get(None, ()))
        if is_ambiguous or is_users_row or has_no_place or has_no_heading:
            raise UserError(
                f"{path}, line {old.line_num}, has cells that were not written by lte, and that "
                "would be lost: move the file first"
            )
        if notes:
            without_notes.pop(key).update(notes)
    writer = csv.DictWriter(text := io.StringIO(), [*ours, *added], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    files.write_whole(path, text.getvalue().encode(errors="surrogateescape"))
